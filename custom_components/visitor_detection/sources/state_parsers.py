"""Parsers that convert entity states to engine changes, for both live and recorded states."""

from collections.abc import Callable, Mapping
from functools import partial
import math
from typing import Any, ClassVar, NamedTuple, override

from homeassistant.const import STATE_HOME, STATE_ON, STATE_UNAVAILABLE, STATE_UNKNOWN
from homeassistant.core import split_entity_id
from homeassistant.util import dt as dt_util
from homeassistant.util import slugify

from ..const import HOME_ZONE
from ..engine.config import VACUUM_ACTIVE_STATES, Layout
from ..engine.preprocessing.frames import JAMMED, UNLATCHED, Change, Reading
from ..engine.preprocessing.state_parsers import (
    PULSE_SECONDS,
    build_pulse,
    extract_name,
    is_person_event,
    parse_count,
    parse_lock_state,
)
from .zone import Zone

_MISSING_STATES = (STATE_UNAVAILABLE, STATE_UNKNOWN, "")
_ACTIVE_STATES = (STATE_ON, *VACUUM_ACTIVE_STATES)
_MAX_STATE_DELAY = 10
"""Maximum seconds from an event's timestamp, or a lock's `changed_by`, to the state change."""
_MAX_NAME_DELAY = 120
"""Maximum seconds from an unlocking to the `changed_by` update, which a cloud service can delay."""

type Attributes = Mapping[str, Any]


class StateParser:
    """Parses the states of one entity in chronological order. The base class parses on and off."""

    needs_attributes: ClassVar = False

    def __init__(self, key: str) -> None:
        self.key = key

    def parse_initial(self, time: float, state: str, attributes: Attributes) -> Reading:
        """Return the reading of a state written at or before `time`, which is not a transition."""
        return None if state in _MISSING_STATES else self._parse_value(time, state, attributes)

    def parse_change(self, time: float, state: str, attributes: Attributes) -> list[Change]:
        """Return the changes for a state that was written at `time`."""
        return [(time, self.key, self.parse_initial(time, state, attributes))]

    def _parse_value(self, _time: float, state: str, _attributes: Attributes, /) -> Reading:
        return state in _ACTIVE_STATES


class _CountParser(StateParser):
    """Parses a number of people."""

    @override
    def _parse_value(self, _time: float, state: str, _attributes: Attributes, /) -> Reading:
        return parse_count(state)


class _TrackerParser(StateParser):
    """Parses a person or device tracker: on inside `zone`, or outside it if `inverted`."""

    needs_attributes = True

    def __init__(self, key: str, zone: Zone, inverted: bool) -> None:
        super().__init__(key)
        self._zone = zone
        self._inverted = inverted

    @override
    def _parse_value(self, time: float, state: str, attributes: Attributes, /) -> Reading:
        # The state names only the smallest enclosing zone, so prefer `in_zones`.
        state_zone = HOME_ZONE if state == STATE_HOME else f"zone.{slugify(state)}"
        inside = not self._zone.entity_ids.isdisjoint(attributes.get("in_zones") or [state_zone])
        if not inside and time < self._zone.created_at:
            return None
        return inside != self._inverted


class _EventParser(StateParser):
    """Parses an event or tag entity, whose state is the timestamp of its last event."""

    needs_attributes = True
    _last_state: str | None = None
    _pulse_end = -math.inf

    @override
    def parse_initial(self, time: float, state: str, attributes: Attributes) -> Reading:
        if state not in _MISSING_STATES:
            self._last_state = state
        # `unknown` only means that no event has fired yet.
        return None if state in (STATE_UNAVAILABLE, "") else False

    @override
    def parse_change(self, time: float, state: str, attributes: Attributes) -> list[Change]:
        is_repeat = state == self._last_state
        reading = self.parse_initial(time, state, attributes)
        fired_at = dt_util.parse_datetime(state)
        is_recent = fired_at is not None and abs(time - fired_at.timestamp()) <= _MAX_STATE_DELAY
        if is_recent and not is_repeat and is_person_event(str(attributes.get("event_type"))):
            self._pulse_end = time + PULSE_SECONDS
            return build_pulse(time, self.key)
        # The pulse's off edge is already queued, and must not overwrite an unavailable reading.
        return [(max(time, self._pulse_end), self.key, reading)]


class _LockParser(StateParser):
    """Parses a lock. `changed_by` persists, so it counts only if it changes near an unlocking."""

    needs_attributes = True
    _reading: Reading = None
    _changed_by: object = None
    _name: str | None = None
    """The name that has been emitted for the latest unlocking."""
    _unlocked_at = -math.inf
    _named_at = -math.inf

    @override
    def parse_initial(self, time: float, state: str, attributes: Attributes) -> Reading:
        self._reading = parse_lock_state(state)
        self._changed_by = attributes.get("changed_by")
        self._unlocked_at = -math.inf
        self._named_at = -math.inf
        return self._reading

    @override
    def parse_change(self, time: float, state: str, attributes: Attributes) -> list[Change]:
        reading = parse_lock_state(state)
        previous = self._reading
        was_unlocked = previous not in (False, JAMMED)
        if previous is None or reading in (None, JAMMED) or (was_unlocked and not reading):
            return super().parse_change(time, state, attributes)
        self._reading = reading
        if (changed_by := attributes.get("changed_by")) != self._changed_by:
            self._changed_by = changed_by
            self._named_at = time
        if not reading:
            return [] if previous is False else [(time, self.key, False)]
        is_unlatching = reading == UNLATCHED != previous
        if not was_unlocked or (is_unlatching and time - self._unlocked_at > _MAX_NAME_DELAY):
            self._unlocked_at = time
            self._name = None
        readings = [reading] if is_unlatching or not was_unlocked else []
        if -_MAX_STATE_DELAY <= self._named_at - self._unlocked_at <= _MAX_NAME_DELAY:
            name = extract_name(changed_by)
            if name and name != self._name:
                # A name implies unlocked, but not unlatched.
                readings = [UNLATCHED, name] if is_unlatching else [name]
                self._name = name
        return [(time, self.key, reading) for reading in readings]


class InputSource(NamedTuple):
    """An entity's key in the engine, and the factory for its parser."""

    key: str
    parser_factory: Callable[[str], StateParser] = StateParser

    def create_parser(self) -> StateParser:
        return self.parser_factory(self.key)


def create_source(
    key: str, entity_id: str, zone: Zone | None = None, layout: Layout | None = None
) -> InputSource:
    """Select the parser for the domain of `entity_id`.

    A tracker is on inside `zone`, which defaults to the home zone. One of `layout.persons` is on
    outside it.
    """
    match split_entity_id(entity_id)[0]:
        case "event" | "tag":
            return InputSource(key, _EventParser)
        case "lock":
            return InputSource(key, _LockParser)
        case "sensor" | "number" | "input_number":
            return InputSource(key, _CountParser)
        case "person" | "device_tracker":
            inverted = layout is not None and key in layout.persons
            return InputSource(key, partial(_TrackerParser, zone=zone or Zone(), inverted=inverted))
        case _:
            return InputSource(key)
