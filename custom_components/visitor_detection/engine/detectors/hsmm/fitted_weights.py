"""The weights of a candidate visit's features. `scripts/fit` writes this file.

They are fitted to the visits that the CASAS project labelled in its `hh` flats: D. Cook, CASAS
Smart Home dataset, Zenodo, 2025, doi 10.5281/zenodo.15708568, licensed under CC BY 4.0
(https://creativecommons.org/licenses/by/4.0/). The sensors were grouped into rooms.
"""

RECORDINGS = (
    "hh101-0",
    "hh101-60",
    "hh103-0",
    "hh103-60",
    "hh105-0",
    "hh105-60",
    "hh106-0",
    "hh106-60",
    "hh110-0",
    "hh110-60",
    "hh129-0",
    "hh129-60",
    "hh130-0",
    "hh130-60",
)

# Feature: closed weight, open weight, and mean and standard deviation over the visits.
WEIGHT_TABLE = {
    "bias": (-4.424, -5.837, 1.0, 1.0),
    "log_duration": (-0.033, -0.29, -0.163, 1.071),
    "log_duration_squared": (-0.172, -0.129, 1.173, 1.426),
    "evidence": (0.073, 0.043, 12.438, 14.616),
    "room_activity": (2.079, 2.683, 0.749, 0.169),
    "arrival_activity": (2.616, 1.961, 0.771, 0.251),
    "activity_before": (-1.425, -1.442, 0.462, 0.397),
    "empty_before": (-1.0, -0.841, 0.247, 0.399),
    "empty_inside": (-0.627, -0.117, 0.61, 0.591),
    "empty_after": (-0.856, 0.0, 0.314, 0.382),
    "door_events": (-0.864, -1.342, 0.471, 0.579),
    "door_open": (0.989, 1.069, 0.285, 0.432),
    "hsmm_visitor": (1.5, 2.88, 0.479, 0.38),
}
