"""Migrations of stored data from formats 1 and 2 to the current format.

They take and return plain JSON data. The log and the model are migrated separately, each from its
own version, because a crash during an upgrade can leave their files in different formats.
"""

from copy import deepcopy
from typing import Any

from . import baselines, detectors, format_1, planned_visits, preprocessing, visit_log
from .keys import rename_keys

_MODEL_KEYS = {
    "heard_until": "received_until",
    "rereading": "backfill_reason",
    "learning_since": "training_start",
    "pending": "pending_changes",
    "poorly_covered": "has_low_coverage",
    "verdict": "result",
    "was_learning": "is_training",
    "signals": "preprocessor",
    "chances": "probabilities",
}
_RESULT_KEYS = {"since": "revisable_from", "findings": "candidates", "outings": "absences"}
_BACKFILL_REASONS = {
    "start": "no_model",
    "new_layout": "layout_changed",
    "new_detector": "detector_outdated",
}


def migrate_tables(tables: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Return a copy of the format 2 log `tables` in the current format."""
    tables = deepcopy(tables)
    visit_log.migrate_tables(tables)
    planned_visits.migrate_tables(tables)
    return tables


def migrate_model(model: dict[str, Any], version: int) -> dict[str, Any]:
    """Return a copy of `model`, a `.learning` file of format 1 or 2, in the current format."""
    model = deepcopy(format_1.migrate_model(model) if version == 1 else model)
    preprocessing.migrate_model(model)
    baselines.migrate_model(model)
    detectors.migrate_model(model)
    rename_keys(model, "", _MODEL_KEYS)
    rename_keys(model, "result", _RESULT_KEYS)
    reason = model["backfill_reason"]
    model["backfill_reason"] = _BACKFILL_REASONS.get(reason, reason)
    return model
