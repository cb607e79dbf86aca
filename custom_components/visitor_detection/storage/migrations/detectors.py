"""Migration of the automatic detector's state from format 2 to format 3."""

from base64 import b64decode, b64encode
import re
from typing import Any
import zlib

from .keys import rename_keys
from .visit_log import CANDIDATE_KEYS

_FRAME_SECONDS = 120
_BIN_SECONDS = 5
_ONSET_BIT = 1 << 24
_OFF = 0
_ONSET = 1
_RESUMED = 2
_CLOSING = -1


def migrate_model(model: dict[str, Any]) -> None:
    """Migrate the last result in place, and `model["detector"]` if it is the automatic method's."""
    rename_keys(model, "verdict.findings.*", CANDIDATE_KEYS)
    rename_keys(model, "detector.findings.found.*", CANDIDATE_KEYS)
    old = model["detector"]
    if "history" not in old:
        return
    clock = old["clock"]
    frame_builder = _migrate_frame_builder(old["ticker"], model["time"])
    model["detector"] = {
        "residents": old["residents"],
        "progress": {
            "observed_seconds": int(clock["observed"]),
            "observed_until": int(clock["seen_until"]),
            "interrupted": clock["broken_off"],
            "last_opening_time": clock["opened"] and clock["opened"] - 60,
            "resident_return_time": int(old["homecoming"]),
            "last_update_frame": max(0, int(clock["judged_until"]) // _FRAME_SECONDS - 1),
            "visit_pending": clock["doubtful"],
            "home_empty": model["verdict"]["occupancy"] == "empty",
        },
        "frame_builder": frame_builder,
        "frame_table": _migrate_frame_table(old["history"]),
        "devices": _migrate_devices(old["witnesses"], frame_builder["next_frame"]),
        "trainer": _migrate_trainer(old["learner"]),
        "smoother": {
            "origin": old["trail"]["origin"],
            "initial_distribution": old["trail"]["belief"],
            "start": old["trail"]["first"],
        },
        "segmenter": {
            "candidates": old["findings"]["found"],
            "present": old["findings"]["present"],
            "reasons_time": old["findings"]["described"],
        },
        "adaptation": {},
        "questions": [],
    }


def _migrate_frame_table(old: dict[str, Any]) -> dict[str, Any]:
    """Split each day into named columns. Both formats store one plane per byte of a record."""
    column_widths = {
        "number": 4,
        "slot": 2,
        "motion": 4 * len(old["sensors"]),
        "activity": 1,
        "last_room": 1,
        "inactive_frames": 1,
        "frames_since_door": 1,
        "has_opening": 1,
        "opening_ms": 8,
        "opening_type": 1,
        "latched": 1,
        "quiet_hour": 1,
        "residents": 1,
        "observed": 1,
        "room_coverage": 1,
        "door_coverage": 1,
        "window_observed": 1,
        "empty_posterior": 1,
        "visitor_posterior": 1,
        "event_posterior": 25,
        "entrance": 1,
    }
    days = []
    for text in old["days"]:
        planes = zlib.decompress(b64decode(text))
        frame_count = len(planes) // sum(column_widths.values())
        # Format 2 has no closing times (-1) and no labels (0).
        columns = {"closing_ms": b"\xff" * 8 * frame_count, "label": bytes(frame_count)}
        offset = 0
        for name, width in column_widths.items():
            columns[name] = planes[offset : offset + width * frame_count]
            offset += width * frame_count
        days.append({key: b64encode(zlib.compress(data)).decode() for key, data in columns.items()})
    return old | {"days": days}


def _migrate_frame_builder(old: dict[str, Any], time: int) -> dict[str, Any]:
    """Convert the accumulators of a half-built frame back to input. `time` is the next minute."""
    frame = old["open"]
    start = frame["tick"] * _FRAME_SECONDS
    is_partial = time == start + 60
    edges = _rebuild_edges(old["bits"], dict(old["on"]), start) if is_partial else []
    for key, since in old["on"]:
        has_onset = is_partial and since >= start and old["bits"][key] & _ONSET_BIT
        edges.append([since, key, _ONSET if has_onset else _RESUMED])
    door_events = [[opened, frame["entrance"]] for opened in frame["openings"] if is_partial]
    if frame["door_moved"] and not frame["door_open"]:
        door_events.append([frame["door_moved"], _CLOSING])
    minute = [float(frame[key]) for key in ("minutes", "sight", "door_sight", "away", "several")]
    return {
        "next_frame": frame["tick"] + (not is_partial),
        "minutes": [minute] if is_partial else [],
        "edges": sorted(edges, key=lambda edge: edge[0]),
        "door_events": door_events,
        "last_edge_time": frame["sensor_moved"],
        "earliest_on_time": frame["anchor"],
        "last_room": frame["room"],
        "inactive_frames": frame["still"],
        "frames_since_door": frame["since_door"],
        "monitored_frames": frame["watched_ticks"],
        "recent_onsets": [bool(frame["onset_ticks"] >> age & 1) for age in reversed(range(29))],
    }


def _rebuild_edges(bits: dict[str, int], on_since: dict[str, float], start: int) -> list[list[Any]]:
    """Return an on and an off edge for each run of bins in the first minute of a frame."""
    edges: list[list[Any]] = []
    for key, word in bits.items():
        latest = on_since.get(key, start + 59.999)
        kind = _ONSET if word & _ONSET_BIT else _RESUMED
        for run in re.finditer("1+", f"{word % _ONSET_BIT:b}"[::-1]):
            on_time, off_time = (min(start + index * _BIN_SECONDS, latest) for index in run.span())
            edges += [[on_time, key, kind], [off_time, key, _OFF]]
    return edges


def _migrate_devices(old: dict[str, Any], next_frame: int) -> dict[str, Any]:
    keys = ("observations", "presence_evidence", "arrival_evidence", "unexplained")
    return {
        "records": {
            str(number): dict(zip(keys, values, strict=True)) for number, *values in old["ticks"]
        },
        "pending": {str(next_frame): old["open"]} if old["open"] else {},
    }


def _migrate_trainer(old: dict[str, Any]) -> dict[str, Any]:
    schedule = old["schedule"]
    return {
        "last_fit_seconds": schedule["learnt"],
        "last_classifier_fit_seconds": schedule["fitted"],
        "training_cutoff": schedule["ripe"],
        "sensor_holds": schedule["holds"],
        "unmonitored_rooms": schedule["blind_rooms"],
        "rooms_changed_seconds": schedule["blind_since"],
        "excluded_rooms": schedule["left_out"],
        "evidence_scale": schedule["liveliness"],
        "has_extra_residents": schedule["crowded"],
        "classifier": old["classifier"] and _migrate_classifier(old["classifier"]),
        "single_resident_classifier": old["single"] and _migrate_classifier(old["single"]),
    }


def _migrate_classifier(old: dict[str, Any]) -> dict[str, Any]:
    baseline = old["baseline"]
    return {
        "sensors": old["sensors"],
        "rooms": old["rooms"],
        "hold_seconds": old["holds"],
        "weights": old["weights"],
        "crowd_logit": old["crowded"],
        "baseline": {
            "simultaneous_minutes": baseline["together"],
            "room_motion_bins": baseline["movement"],
            "total_motion_bins": baseline["activity"],
        },
    }
