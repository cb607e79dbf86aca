"""Fits the weights to labelled recordings, and reports their leave-one-home-out accuracy."""

import argparse
from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path

import numpy as np

from visitor_detection.engine.detectors.hsmm import fitted_weights
from visitor_detection.engine.detectors.hsmm.weights import Feature, Weights

from .evaluation import format_calibration, format_metrics
from .optimization import TrainingHome, fit_weights
from .recordings import LabelledRecording

_HEADER = '''"""The weights of a candidate visit's features. `scripts/fit` writes this file.

They are fitted to the visits that the CASAS project labelled in its `hh` flats: D. Cook, CASAS
Smart Home dataset, Zenodo, 2025, doi 10.5281/zenodo.15708568, licensed under CC BY 4.0
(https://creativecommons.org/licenses/by/4.0/). The sensors were grouped into rooms.
"""

'''


def format_weights(weights: Weights, names: Sequence[str]) -> str:
    """Return the source of `fitted_weights.py`. `names` are the recordings of the fit."""
    rows = np.array(astuple(weights)).T.tolist()
    lines = [
        "RECORDINGS = (",
        *(f'    "{name}",' for name in names),
        ")",
        "",
        "# Feature: closed weight, open weight, and mean and standard deviation over the visits.",
        "WEIGHT_TABLE = {",
        *(f'    "{feature.name.lower()}": {tuple(rows[feature])},' for feature in Feature),
        "}",
    ]
    return _HEADER + "\n".join(lines) + "\n"


def report_cross_validation(
    recordings: Sequence[LabelledRecording], homes: Sequence[TrainingHome]
) -> None:
    """Print the accuracy in each recording, with weights that are fitted to the other flats."""
    weights = {
        flat: fit_weights(
            [home for home, item in zip(homes, recordings, strict=True) if item.flat != flat]
        )
        for flat in dict.fromkeys(recording.flat for recording in recordings)
    }
    evaluations = []
    for recording in recordings:
        evaluations.append(recording.evaluate_weights(weights[recording.flat]))
        print(f"{recording.name}: {format_metrics(evaluations[-1:])}", flush=True)
    print(f"all: {format_metrics(evaluations)}")
    print(*format_calibration(evaluations), sep="\n")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="scripts/fit", description=__doc__)
    parser.add_argument(
        "directories",
        nargs="+",
        type=Path,
        metavar="DIRECTORY",
        help="a home with a door sensor, a visits.csv and an about.json",
    )
    parser.add_argument(
        "--output",
        type=Path,
        default=Path(fitted_weights.__file__),
        help="the file to write (default: the shipped weights)",
    )
    options = parser.parse_args(arguments)
    recordings = [LabelledRecording.read(directory) for directory in sorted(options.directories)]
    recording_counts = Counter(recording.flat for recording in recordings)
    if len(recording_counts) < 2:
        parser.error(f"leaving one home out needs at least 2 flats, got {[*recording_counts]}")
    for recording in recordings:
        if not recording.home.layout.doors or recording.home.layout.resident_count > 1:
            parser.error(f"{recording.name} must have a door sensor and one resident")

    homes = [
        TrainingHome(item.record_frames(), item.visits, 1 / recording_counts[item.flat])
        for item in recordings
    ]
    names = [recording.name for recording in recordings]
    options.output.write_text(format_weights(fit_weights(homes), names))
    print(f"Wrote {options.output}", flush=True)
    report_cross_validation(recordings, homes)


if __name__ == "__main__":
    main()
