"""Migration of the baseline detectors' state from format 2 to format 3."""

from typing import Any

from .keys import rename_keys

_DETECTOR_KEYS = {
    "run": "ongoing_run",
    # Entropy and mobility
    "stretches": "door_intervals",
    # SVM
    "kept": "buffer",
    "lesson": "labels_checksum",
    "pupil": "pending_model",
    # MMPP
    "walked": "transition_counts",
    "recent": "filtered_history",
    "sums": "statistics",
    "observed": "observed_seconds",
    "belief": "probability",
}
_EPOCH_KEYS = {
    "minutes": "observed_minutes",
    "room": "room_code",
    "entered": "dwell_start",
    "time": "processed_until",
}
_SVM_MODEL_KEYS = {
    "names": "feature_keys",
    "company": "positive_samples",
    "alone": "negative_samples",
    "weights": "dual_coefficients",
    "slopes": "gradient",
}


def migrate_model(model: dict[str, Any]) -> None:
    """Migrate `model["detector"]` in place, if it is the state of a baseline."""
    if "run" not in model["detector"]:
        return
    rename_keys(model, "detector", _DETECTOR_KEYS)
    rename_keys(model, "detector.epochs", _EPOCH_KEYS)
    rename_keys(model, "detector.model", _SVM_MODEL_KEYS)
    rename_keys(model, "detector.pending_model", _SVM_MODEL_KEYS)
