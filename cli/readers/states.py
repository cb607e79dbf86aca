"""Converts the state strings in a file to readings, for each type of source."""

from collections.abc import Callable
from datetime import datetime
import math

from visitor_detection.engine.config import VACUUM_ACTIVE_STATES, Layout
from visitor_detection.engine.preprocessing.frames import Change, Reading
from visitor_detection.engine.preprocessing.state_parsers import (
    build_pulse,
    parse_count,
    parse_lock_state,
)

BINARY_STATES: dict[str, bool | None] = {
    **dict.fromkeys(("on", "true", "1", "detected", "open"), True),
    **dict.fromkeys(("off", "false", "0", "clear", "closed"), False),
    **dict.fromkeys(("unavailable", "unknown"), None),
}

StateParser = Callable[[str], Reading]
"""Takes a lower-case state. Raises KeyError if the state is invalid for the source."""


def is_lock(entity_id: str) -> bool:
    return entity_id.startswith("lock.")


def is_event(entity_id: str) -> bool:
    """Return whether the entity's state is the timestamp of its last event."""
    return entity_id.startswith(("event.", "tag."))


def get_state_parser(entity_id: str, layout: Layout | None) -> StateParser:
    """Return the parser for the entity's domain or its role in `layout`."""
    if is_event(entity_id):
        return _parse_event
    if is_lock(entity_id):
        return _parse_lock
    roles = layout and (
        (layout.ignore_sources, _parse_vacuum),
        (layout.counters, parse_count),
        (layout.persons, _parse_away),
        ([visitor.key for visitor in layout.known_visitors], _parse_present),
    )
    parsers = (parser for keys, parser in roles or () if entity_id in keys)
    return next(parsers, BINARY_STATES.__getitem__)


def convert_events_to_pulses(states: list[Change]) -> list[Change]:
    """Convert an event entity's sorted `states` to one pulse per new event."""
    changes: list[Change] = []
    seen_states: set[Reading] = set()
    history_start = states[0][0]
    unavailable_since: float | None = None
    next_times = [*(time for time, _, _ in states[1:]), math.inf]
    for (time, key, state), next_time in zip(states, next_times, strict=True):
        if (
            changes
            and isinstance(state, str)
            and state not in seen_states
            and _is_new_event(state, history_start, unavailable_since)
        ):
            if unavailable_since is not None:
                changes.append((time, key, False))
            changes += [
                (min(edge_time, next_time), key, is_on)
                for edge_time, _, is_on in build_pulse(time, key)
            ]
        else:
            changes.append((time, key, None if state is None else False))
        seen_states.add(state)
        unavailable_since = (unavailable_since or time) if state is None else None
    return changes


def _is_new_event(state: str, history_start: float, unavailable_since: float | None) -> bool:
    """Return False for an old event, which an entity repeats when it becomes available."""
    try:
        event_time = datetime.fromisoformat(state.upper()).timestamp()
    except ValueError:
        return unavailable_since is None
    return event_time > (unavailable_since or history_start)


def _parse_event(state: str) -> Reading:
    return {"unavailable": None, "unknown": False}.get(state, state)


def _parse_lock(state: str) -> Reading:
    reading = parse_lock_state(state)
    return BINARY_STATES[state] if reading is None else reading


def _parse_vacuum(state: str) -> Reading:
    return BINARY_STATES.get(state, state in VACUUM_ACTIVE_STATES)


def _parse_present(state: str) -> Reading:
    return BINARY_STATES.get(state, state == "home")


def _parse_away(state: str) -> Reading:
    is_present = _parse_present(state)
    return None if is_present is None else not is_present
