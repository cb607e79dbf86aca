"""Migration from format 1 (release 1.0) to format 2.

Format 1 stores positional rows, and applies corrections directly to the detected visits. Format 2
stores keyed records, omits fields that have their default value, and keeps corrections separately.
"""

from collections.abc import Iterable
from hashlib import blake2s
from typing import Any

type JsonObject = dict[str, Any]

_ROW_LISTS = ("visits", "alone", "blackouts", "gaps", "plans")
_REASON_CODES = {
    "the door opened at the start": "door_at_start",
    "the door opened at the start and at the end": "door_at_both_ends",
    "movement while the resident was away": "resident_away",
    "movement unlike the resident's when alone": "unlike_alone",
}
_PLAN_DEFAULTS = {
    "summary": "",
    "all_day": False,
    "grace": 0.0,
    "minimum": 0.0,
    "decided": False,
    "door_opened": None,
}
_ASSUMED_OBSERVED_HOURS = 7 * 24
"""Format 1 has no sensor age. A sensor with a learned hold time counts as past its warm-up."""


def parse_archive(archive: JsonObject) -> JsonObject:
    """Return `archive`, which may be empty, with each list of rows as a set of tuples."""
    return archive | {
        name: set(_convert_to_tuples(archive[name] if archive else [])) for name in _ROW_LISTS
    }


def migrate_log(archive: JsonObject, delta: JsonObject | None) -> dict[str, JsonObject]:
    """Apply `delta` to the result of `parse_archive`, and return the log as format 2 tables."""
    log = archive
    if delta is not None:
        log = delta["state"] | {
            name: archive[name].difference(_convert_to_tuples(delta["removed"][name]))
            | set(_convert_to_tuples(delta["added"][name]))
            for name in _ROW_LISTS
        }
    detections = {}
    announced = {}
    corrections: list[JsonObject] = []
    for row in sorted(log["visits"], key=lambda row: row[1]):
        visit_id, start, end, source, *evidence, was_announced = row
        correction_time = end or max(start, log["vouched_at"])
        correction = {"made": {"time": correction_time}, "visit_id": visit_id}
        if source == "added":
            fields = {"kind": "add", "end": end} if end else {"kind": "someone_is_here"}
            corrections.append(correction | fields | {"start": start})
        else:
            detection = {"id": visit_id, "finding": _build_finding(start, end, *evidence)}
            if source == "confirmed":
                basis = {"detection_id": visit_id, "start": start, "end": end}
                corrections.append(correction | {"kind": "confirm", "basis": basis})
                detection["pinned"] = True
                if not end:
                    detection["whole_until"] = correction_time
            detections[visit_id] = detection
        if was_announced:
            last_event = "visit_ended" if end else "visit_started"
            announced[visit_id] = {"id": visit_id, "last": last_event}
    for start, end in sorted(log["alone"]):
        fields = {"kind": "alone", "start": start, "end": end}
        corrections.append(
            {"made": {"time": end}} | (fields if start < end else {"kind": "alone_now"})
        )
    corrections.sort(key=lambda correction: correction["made"]["time"])
    state_keys = ("began", "through", "paused_since", "sealed", "plans_read_until")
    return {
        "state": {
            **{key: log[key] for key in state_keys},
            "forgetting_since": None,
            "visit_serial": log["serial"],
            "correction_serial": len(corrections),
            "notice_serial": 0,
        },
        "gaps": _build_interval_table(log["gaps"]),
        "blackouts": _build_interval_table(log["blackouts"]),
        "detections": detections,
        "corrections": {
            f"c{number}": {"id": f"c{number}"} | correction
            for number, correction in enumerate(corrections, 1)
        },
        "announced": announced,
        "plans": dict(_build_plan_entry(*row) for row in log["plans"]),
    }


def extract_absences(model: JsonObject) -> JsonObject:
    """Return the format 2 `outings` table. Format 1 keeps these intervals in the model file."""
    return _build_interval_table(model["engine"]["timeline"]["outings"])


def migrate_model(model: JsonObject) -> JsonObject:
    """Return the content of a format 1 `.learning` file in format 2.

    The `detector`, `hours` and `timeline` parts are unchanged, so they can lack format 2 keys.
    """
    engine: JsonObject = model["engine"]
    _, sensitivity, *sources = engine["setup"]
    findings = [_build_finding(*row) for row in engine["verdict"]["findings"]]
    return engine | {
        "heard_until": model["heard_until"],
        "rereading": "start" if model["wants_history"] else None,
        "sensitivity": sensitivity,
        "layout": {"sources": sources},
        "learning_since": 0,
        "ignored": False,
        "poorly_covered": False,
        "chances": {},
        "signals": _migrate_signals(engine["signals"]),
        "verdict": engine["verdict"] | {"findings": findings},
    }


def _migrate_signals(signals: JsonObject) -> JsonObject:
    """Return the preprocessing state in format 2. Keys that format 1 lacked stay absent."""
    last_onset = signals["last_onset"]
    last_opening = signals["last_opening"]
    departure = {
        "plausible": last_opening > last_onset - 60,
        "passed": last_opening,
        "moved": last_onset,
    }
    return {
        "sources": {
            key: sensor | {"hours_known": _ASSUMED_OBSERVED_HOURS if sensor["hold"] else 0}
            for key, sensor in signals["sources"].items()
        },
        "on": signals["on"],
        "muted": signals["muted"],
        "paused": False,
        "learnt": {
            "stillness": {"since": max(last_onset, last_opening), "departure": departure},
            "activity": {"busy_minutes": signals["busy_minutes"]},
        },
    }


def _build_finding(*row: Any) -> JsonObject:
    start, end, door_confirmed, confidence, several, sentences = row
    reasons = [
        {"code": _REASON_CODES[text]} if text in _REASON_CODES else {"code": "text", "text": text}
        for text in sentences
    ]
    finding = {"start": start, "end": end}
    if confidence is not None:
        finding["confidence"] = confidence
    optional = {"door_confirmed": door_confirmed, "several": several, "reasons": reasons}
    return finding | {name: value for name, value in optional.items() if value}


def _build_plan_entry(
    source: str, start: float, end: float, *values: Any
) -> tuple[str, JsonObject]:
    """Return the id and the record of a planned visit. The id is format 2's hash of its fields."""
    identity = f"{source} {start:.0f} {end:.0f} {values[0]}"
    plan_id = blake2s(identity.encode(errors="replace"), digest_size=5).hexdigest()
    fields = {
        name: value
        for (name, default), value in zip(_PLAN_DEFAULTS.items(), values, strict=True)
        if value != default
    }
    return plan_id, {"source": source, "start": start, "end": end} | fields


def _build_interval_table(intervals: Iterable[tuple[float, float]]) -> JsonObject:
    return {f"{start:.3f}": {"start": start, "end": end} for start, end in intervals}


def _convert_to_tuples(value: Any) -> Any:
    """Convert nested lists to nested tuples, which are hashable."""
    return tuple(map(_convert_to_tuples, value)) if isinstance(value, list) else value
