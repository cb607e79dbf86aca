"""Migration of the visit log's tables from format 2 to format 3."""

from typing import Any

from ..delta import apply_delta
from .keys import rename_keys

CANDIDATE_KEYS = {"several": "multiple_visitors"}
_TABLE_NAMES = {
    "endings": "report_end_times",
    "announced": "published",
    "plans": "planned_visits",
    "answers": "overrides",
    "outings": "absences",
    "blackouts": "excluded_intervals",
    "lost": "invalidated_intervals",
    "levels": "coverage_levels",
}
_STATE_KEYS = {
    "began": "start_time",
    "through": "processed_until",
    "forgetting_since": "pending_erasure_start",
    "sealed": "finalized_until",
    "notice_serial": "event_serial",
    "plans_read_until": "calendars_read_until",
    "plans_followed_since": "calendars_configured_since",
}


def migrate_tables(tables: dict[str, dict[str, Any]]) -> None:
    """Migrate the visit tables in place. Tables that format 1 lacked may be absent."""
    rename_keys(
        tables,
        "detections.*",
        {"finding": "candidate", "left": "provisional_end", "whole_until": "merge_until"},
    )
    rename_keys(tables, "detections.*.candidate", CANDIDATE_KEYS)
    rename_keys(tables, "corrections.*", {"made": "created", "basis": "detection_ref"})
    rename_keys(tables, "answers.*", {"made": "created"})
    rename_keys(
        tables,
        "announced.*",
        {"last": "last_event_type", "told_start": "published_start", "told_end": "published_end"},
    )
    rename_keys(
        tables,
        "outbox.*",
        {"news": "event_type", "plan": "planned_visit", "previous": "previous_outcome"},
    )
    rename_keys(tables, "outbox.*.visit", CANDIDATE_KEYS)
    rename_keys(tables, "", _TABLE_NAMES)
    rename_keys(tables, "state", _STATE_KEYS)
    state = tables["state"]
    configured_since = state.get("calendars_configured_since", {})
    state["calendars_configured_since"] = {
        source: configured_since.get(source, 0) for source in state["calendars_read_until"]
    }


def is_same_generation(archive: dict[str, dict[str, Any]], delta: dict[str, Any]) -> bool:
    """Return False if the content shows that `delta` was not written on top of `archive`.

    Both are in format 2, in which a log does not identify its archive. An older archive goes
    undetected if `delta` refers to none of the records that it lacks.
    """
    tables = apply_delta(archive if delta["has_archive"] else {}, delta)
    if tables == archive:
        return True
    state = tables["state"]
    archived_state = archive["state"]
    counters = ("through", "visit_serial", "correction_serial", "notice_serial")
    if any(state[counter] < archived_state[counter] for counter in counters):
        return False
    if not delta["has_archive"]:
        return bool(state["began"] <= archived_state["began"])
    if any(key not in archive[name] for name, keys in delta["removed"].items() for key in keys):
        return False
    # Corrections and answers are numbered in one sequence. Only `forget` deletes any, and it
    # rewrites the archive, so the delta has each one that is newer than its archive.
    new_serials = range(archived_state["correction_serial"] + 1, state["correction_serial"] + 1)
    stored_ids = tables["corrections"].keys() | tables["answers"].keys()
    return all(f"c{serial}" in stored_ids for serial in new_serials)
