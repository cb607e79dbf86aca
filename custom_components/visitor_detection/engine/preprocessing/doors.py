"""Conversion of door contact and lock changes to openings and closings, and their health."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from ..units import DAY, MINUTE
from .estimators import estimate_poll_period
from .false_openings import FalseOpeningFilter
from .faults import Fault, FaultKind
from .persistence import PersistentState
from .repeated_openings import RepeatedOpeningFilter
from .sources import SourceState

_MIN_REVERSALS = 3
_TYPICAL_OPENING_SECONDS = 12
_RECENT_EVENT_COUNT = 6
_MAX_MOTION_MINUTES_PER_HOUR = 10
"""A visitor adds motion to an hour, but no door openings in proportion."""
_LONG_TERM_MOTION_MINUTES = 4000
_MIN_OPENING_HOURS = 25
_LOSSY_RATE_RATIO = 0.4
_SECONDARY_DOOR_TIMEOUT = 14 * DAY
_MAX_UNLOCK_TO_OPENING = 90
_CONTACT_FRACTION_DECAY = 0.8
_MAX_UNLOCK_TO_UNLATCH = 30
"""An unlatching within this many seconds of the lock's last opening is the same passage."""
_UNLATCHING_TIMEOUT = 3 * DAY
_MAX_JAM_SCORE = 3


@dataclass(slots=True)
class OpeningRate(PersistentState):
    """A decaying ratio of the hours with a door opening to the minutes with motion."""

    hours: float = 0.0
    motion_minutes: float = 0.0

    @property
    def rate(self) -> float:
        return (self.hours + 0.1) / (self.motion_minutes + 3)

    def add_hour(self, has_opening: bool, motion_minutes: int, window_minutes: float) -> None:
        decay = 1 - motion_minutes / max(window_minutes, 2 * motion_minutes)
        self.hours = decay * self.hours + has_opening
        self.motion_minutes = decay * self.motion_minutes + motion_minutes


@dataclass(slots=True)
class DoorState(PersistentState):
    """The learned polarity and reliability of a door contact."""

    TIME_FIELDS: ClassVar[tuple[str, ...]] = ("inverted_since", "lossy_since", "recent_times")
    LEFT_OPEN_TIMEOUT: ClassVar = 4 * MINUTE

    inverted: bool = False
    inverted_since: float = 0.0
    was_left_open: bool = False
    reversals: int = 0
    """The number of consecutive times that the door was left open and closed only briefly."""
    is_falsely_open: bool = False
    false_openings: FalseOpeningFilter = field(default_factory=FalseOpeningFilter)
    repeats: RepeatedOpeningFilter = field(default_factory=RepeatedOpeningFilter)
    recent_times: list[float] = field(default_factory=list)
    polling_loss: float = 0.0
    """The fraction of the openings that fall between two polls."""
    reported_fraction: float = 1.0
    lossy_since: float = 0.0
    opened_this_hour: bool = False
    long_term_use: OpeningRate = field(default_factory=OpeningRate)
    short_term_use: OpeningRate = field(default_factory=OpeningRate)

    @property
    def weight(self) -> float:
        """The door's opening rate, corrected for polling."""
        return self.long_term_use.rate / (1 - self.polling_loss)

    def classify_change(
        self, time: float, state: bool, previous_duration: float, duration: int
    ) -> tuple[bool, bool]:
        """Return whether a change to `state` is an opening, and whether it is a closing.

        `previous_duration` and `duration` are the seconds in the previous and in the new state.
        """
        if state is not self.inverted and self._detect_inversion(time, previous_duration):
            return False, True
        if state is self.inverted:
            self.was_left_open = previous_duration > self.LEFT_OPEN_TIMEOUT
            # Closing a door that was left open, or whose closing was lost, implies a passage.
            is_opening = self.was_left_open
            is_closing = self.was_left_open or not self.is_falsely_open
            self.is_falsely_open = False
        else:
            self.is_falsely_open = self.false_openings.classify_opening(time, duration)
            is_opening = not self.is_falsely_open
            is_closing = False
        if is_opening or is_closing:
            self._record_event(time, is_opening)
        return is_opening, is_closing

    def _record_event(self, time: float, is_opening: bool) -> None:
        self.recent_times = [*self.recent_times[1 - _RECENT_EVENT_COUNT :], time]
        self.opened_this_hour |= is_opening

    def is_open(self, source: SourceState) -> bool:
        return source.state is (not self.inverted)

    def is_monitored(self, source: SourceState, now: float) -> bool:
        """Return whether a passage would be reported: the contact works and is not left open."""
        return source.is_working and not (
            self.is_open(source) and now - source.last_change_time > self.LEFT_OPEN_TIMEOUT
        )

    def update_hourly(self, source: SourceState, now: float, motion_minutes: int) -> None:
        """Update the opening rates and `reported_fraction`. An unmonitored door keeps its rates."""
        self.false_openings.update_hourly(now)
        has_opening = self.opened_this_hour
        self.opened_this_hour = False
        long_term = self.long_term_use
        motion_minutes = min(motion_minutes, _MAX_MOTION_MINUTES_PER_HOUR)
        if motion_minutes and (has_opening or self.is_monitored(source, now)):
            long_term.add_hour(has_opening, motion_minutes, _LONG_TERM_MOTION_MINUTES)
            window_minutes = _MIN_OPENING_HOURS / 2 / long_term.rate
            self.short_term_use.add_hour(has_opening, motion_minutes, window_minutes)
        ratio = self.short_term_use.rate / long_term.rate
        hysteresis = 1.5 if self.lossy_since else 1
        is_lossy = long_term.hours >= _MIN_OPENING_HOURS and ratio < _LOSSY_RATE_RATIO * hysteresis
        poll_period = max(estimate_poll_period(self.recent_times), _TYPICAL_OPENING_SECONDS)
        self.polling_loss = 1 - _TYPICAL_OPENING_SECONDS / poll_period
        self.reported_fraction = min(ratio if is_lossy else 1.0, 1 - self.polling_loss)
        if is_lossy or self.reported_fraction < 0.5:
            self.lossy_since = self.lossy_since or now
        else:
            self.lossy_since = 0.0

    def iter_faults(
        self, key: str, source: SourceState, now: float, is_secondary: bool
    ) -> Iterator[Fault]:
        """Yield the door's faults. A secondary door may be silent for longer."""
        if (
            source.is_silent(now, _SECONDARY_DOOR_TIMEOUT)
            if is_secondary
            else source.is_silent(now)
        ):
            yield Fault(FaultKind.SILENT, key, source.last_transition_time)
        elif self.lossy_since and not source.out_of_order:
            yield Fault(FaultKind.MISSED_OPENINGS, key, self.lossy_since)
        if detected_at := self.false_openings.detected_at or self.repeats.detected_at:
            yield Fault(FaultKind.FALSE_OPENINGS, key, detected_at)
        if self.inverted:
            yield Fault(FaultKind.INVERTED, key, self.inverted_since)

    def _detect_inversion(self, time: float, closed_duration: float) -> bool:
        """Flip `inverted` and return True if the door is repeatedly closed only briefly."""
        if closed_duration > self.LEFT_OPEN_TIMEOUT:
            self.reversals = 0
        else:
            self.reversals += self.was_left_open
        if self.reversals < _MIN_REVERSALS:
            return False
        self.inverted = not self.inverted
        self.inverted_since = time
        self.reversals = 0
        self.was_left_open = False
        return True


@dataclass(slots=True)
class LockState(DoorState):
    """A lock used as a door. Unlocking or unlatching is an opening, but relocking is no closing."""

    TIME_FIELDS: ClassVar = (*DoorState.TIME_FIELDS, "unlock_time", "unlatch_time", "jammed_since")
    LEFT_OPEN_TIMEOUT: ClassVar = 11 * MINUTE

    unlock_time: float = 0.0
    """The latest unlocking, until it is known whether a contact opened with it."""
    contact_fraction: float = 1.0
    """The decaying fraction of the unlockings with which a contact opened."""
    unlatch_time: float = 0.0
    """The latest unlatching while the lock was left unlocked."""
    is_jammed: bool = False
    jam_score: float = 0.0
    """A count of the jams and the hours spent jammed, which decays over about two days."""
    jammed_since: float = 0.0

    def set_jammed(self, is_jammed: bool) -> None:
        """Record whether the latest reading is `JAMMED`."""
        self.jam_score += is_jammed and not self.is_jammed
        self.is_jammed = is_jammed

    def classify_unlatching(self, source: SourceState, time: float) -> bool:
        """Return whether an unlatching of the unlocked lock at `time` is a new opening."""
        if time - source.last_transition_time <= _MAX_UNLOCK_TO_UNLATCH:
            return False
        if time - source.last_change_time > self.LEFT_OPEN_TIMEOUT:
            self.unlatch_time = time
        source.last_transition_time = self.unlock_time = time
        source.out_of_order = False
        self._record_event(time, is_opening=True)
        return True

    def is_open(self, source: SourceState) -> bool:
        """Return whether the lock is unlocked and would not report a passage."""
        return bool(source.state) and not self.unlatch_time

    def is_monitored(self, source: SourceState, now: float) -> bool:
        return not self.is_jammed and DoorState.is_monitored(self, source, now)

    def update_hourly(self, source: SourceState, now: float, motion_minutes: int) -> None:
        DoorState.update_hourly(self, source, now, motion_minutes)
        if now - self.unlatch_time > _UNLATCHING_TIMEOUT:
            self.unlatch_time = 0.0
        self.jam_score = min(0.98 * self.jam_score + self.is_jammed, 2 * _MAX_JAM_SCORE)
        is_faulty = self.jam_score > (1 if self.jammed_since else _MAX_JAM_SCORE)
        self.jammed_since = (self.jammed_since or now) if is_faulty else 0.0

    def iter_faults(
        self, key: str, source: SourceState, now: float, is_secondary: bool
    ) -> Iterator[Fault]:
        yield from DoorState.iter_faults(self, key, source, now, is_secondary)
        if self.jammed_since:
            yield Fault(FaultKind.JAMMED, key, self.jammed_since)

    def classify_change(
        self, time: float, state: bool, previous_duration: float, duration: int
    ) -> tuple[bool, bool]:
        if state:
            self.unlock_time = time
        elif self.unlatch_time:
            return False, False
        is_opening, _ = DoorState.classify_change(self, time, state, previous_duration, duration)
        return is_opening, is_opening and not state

    def _detect_inversion(self, time: float, closed_duration: float) -> bool:  # noqa: ARG002
        """Return False: a lock that is mostly unlocked is not inverted."""
        return False

    def resolve_unlocking(self, contact_opened: bool) -> None:
        decay = _CONTACT_FRACTION_DECAY
        self.contact_fraction = decay * self.contact_fraction + (1 - decay) * contact_opened
        self.unlock_time = 0.0


class Entrances:
    """Combines contacts and locks. A lock on a door with a contact counts only as a fallback."""

    def __init__(self, doors: Mapping[str, DoorState], sources: Mapping[str, SourceState]) -> None:
        self._doors = doors
        self._sources = sources
        self.locks = {key: door for key, door in doors.items() if isinstance(door, LockState)}
        self._contacts = {key: door for key, door in doors.items() if key not in self.locks}

    def classify_change(
        self, key: str, previous_duration: float, duration: int
    ) -> tuple[bool, bool]:
        """Return whether the latest change of `key` is an opening, and whether it is a closing."""
        source = self._sources[key]
        self.expire_unlockings(source.last_change_time)
        is_opening, is_closing = self._doors[key].classify_change(
            source.last_change_time, bool(source.state), previous_duration, duration
        )
        if key in self.locks:
            return (is_opening, is_closing) if key in self.get_active_doors() else (False, False)
        for lock in self.locks.values():
            if lock.unlock_time and is_opening:
                lock.resolve_unlocking(contact_opened=True)
        return is_opening, is_closing

    def expire_unlockings(self, now: float) -> None:
        """Resolve the unlockings that no contact opening has followed in time."""
        for lock in self.locks.values():
            if lock.unlock_time and now - lock.unlock_time > _MAX_UNLOCK_TO_OPENING:
                lock.resolve_unlocking(contact_opened=False)

    def get_active_doors(self) -> Mapping[str, DoorState]:
        """Return the contacts and locks whose openings currently count, by key."""
        locks = self.locks
        contacts = self._contacts
        if not (locks and contacts):
            return self._doors
        standalone = {key: lock for key, lock in locks.items() if lock.contact_fraction < 0.3}
        working = {key: door for key, door in contacts.items() if self._sources[key].is_working}
        needs_fallback = len(standalone) < len(locks) and len(working) < len(contacts)
        return working | locks if needs_fallback else contacts | standalone
