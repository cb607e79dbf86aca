"""Migration of the preprocessing state from format 2 to format 3."""

from typing import Any

from .keys import rename_keys

_RENAMED_KEYS = {
    "sources.*": {
        "changed": "last_change_time",
        "heard": "last_transition_time",
        "patience": "stuck_on_timeout",
        "longest_ons": "max_durations",
        "busy_minutes_unheard": "silent_minutes",
        "longest_unheard": "max_silent_minutes",
        "hours_heard": "active_hours",
    },
    "sources.*.chatter": {
        "since": "detected_at",
        "run": "run_duration",
        "longest_run": "max_run_duration",
    },
    "doors.*": {
        "stood_open": "was_left_open",
        "falsely_open": "is_falsely_open",
        "false": "false_openings",
        "changes": "recent_times",
        "between_polls": "polling_loss",
        "reported": "reported_fraction",
        "usual": "long_term_use",
        "lately": "short_term_use",
        "unlocked": "unlock_time",
        "with_contact": "contact_fraction",
    },
    "doors.*.long_term_use": {"busy_minutes": "motion_minutes"},
    "doors.*.short_term_use": {"busy_minutes": "motion_minutes"},
    "doors.*.false_openings": {
        "since": "detected_at",
        "openings": "counts",
        "lone": "counts_without_motion",
        "false_lengths": "false_durations",
        "this_minute": "current_frame_durations",
        "last_minute": "previous_frame_durations",
        "period": "heartbeat_period",
        "last_beat": "last_heartbeat_time",
        "recent": "recent_times",
    },
    "filters": {"replays": "bursts", "stillness": "inactivity"},
    "filters.bursts": {
        "began": "burst_time",
        "reconnected": "reconnect_time",
        "at_once": "overlap_time",
        "recent": "recent_times",
    },
    "filters.inactivity": {
        "since": "last_activity_time",
        "coverage": "room_coverage",
        "frozen": "is_stalled",
        "unseen_start": "is_start_unobserved",
        "ended": "pending_interval",
        "ended_after_departure": "pending_follows_departure",
        "longest_at_home": "max_durations_at_home",
        "longest_out": "max_durations_away",
        "hours_known": "observed_hours",
    },
    "filters.inactivity.departure": {
        "plausible": "is_plausible",
        "arriving": "is_arrival",
        "passed": "last_door_time",
        "moved": "last_motion_time",
        "room": "last_room_mask",
    },
    "filters.activity": {"busy_minutes": "motion_minutes", "last_active": "last_active_time"},
    "": {"on": "active_sensors", "muted": "is_muted", "paused": "is_excluded"},
}
"""Old and new keys by their path in the preprocessor's state. Parents precede their children."""


def migrate_model(model: dict[str, Any]) -> None:
    """Migrate the state of the pipeline and its filters in place."""
    model["is_skipping"] = False
    _migrate_preprocessor(model["signals"])
    _migrate_hours(model)
    rename_keys(model, "timeline", {"through": "processed_until"})
    model["timeline"].setdefault("rings", [])
    model["timeline"]["late_closings"] = []


def _migrate_preprocessor(state: dict[str, Any]) -> None:
    state.update(doors={}, rooms={}, filters={})
    for name, value in state.pop("learnt").items():
        kind, _, key = name.partition(" ")
        if key:
            state[{"door": "doors", "room": "rooms"}[kind]][key] = value
        else:
            state["filters"][name] = value
    for path, names in _RENAMED_KEYS.items():
        rename_keys(state, path, names)
    for source in state["sources"].values():
        chatter = source.get("chatter", {})
        for old_name, prefix in (("whole", "run"), ("latest", "window")):
            if gaps := chatter.pop(old_name, None):
                chatter[f"{prefix}_count"] = gaps["count"]
                chatter[f"{prefix}_sum"] = gaps["total"]
                chatter[f"{prefix}_squares"] = gaps["squares"]
    readings = {key: source["state"] for key, source in state["sources"].items()}
    devices = state.setdefault("devices", {"readings": readings, "spells": {}})
    devices["active"] = {
        source: {"kind": kind, "start": start}
        for source, (kind, start) in devices.pop("spells").items()
    }


def _migrate_hours(model: dict[str, Any]) -> None:
    hours = model["hours"]
    model["hours"] = {
        "processed_until": hours["time"],
        "last_code": hours["last_code"],
        "partial": {
            "codes": [int(code) for code in hours["codes"].split()][-60:],
            "room_changes": hours["moves"],
            "observed_minutes": hours["observed"],
        },
        "hours": hours["kept"],
    }
