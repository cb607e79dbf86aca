"""Detects an entry into a home whose residents are all reported away.

It uses the doors and the motion onsets directly, because the detector needs several minutes. Two
properties are learned from the last away periods: how late the phones report a return, and
whether something in the vacant home, such as a pet, sets off the motion sensors.
"""

from bisect import bisect_left
from dataclasses import dataclass, field
from enum import StrEnum
from typing import ClassVar

from ..config import Layout
from ..preprocessing.frames import ONSET, FrameBatch
from ..preprocessing.persistence import PersistentState
from ..units import HOUR, MINUTE
from .models import PresenceEvent, PresenceEventType

_MIN_DELAY = 50
"""The least time for a phone to report a return. The frame then ends within two minutes."""
_MAX_PROMPT_LAG = 30
_MAX_PHONE_LAG = 15 * MINUTE
"""A return that is reported later than this after an entry does not count as a late report."""
_HISTORY_LENGTH = 20
"""The number of away periods from which the phone lag and the motion are learned."""
_MIN_PERIODS_WITH_MOTION = 2
"""With motion in this many of those periods, motion alone is no entry."""
_MAX_DEPARTURE_LAG = 30 * MINUTE
"""The longest time from a door opening until a phone reports the departure."""
_EXIT_DURATION = 3 * MINUTE
"""How long after the opening a leaving person may still cause onsets."""
_VACANCY_DELAY = 5 * MINUTE
"""The time without activity after which a home that all have left counts as vacant."""
_REARM_DELAY = 30 * MINUTE
"""The same for a home that was entered."""
_MAX_STAY = 4 * HOUR
"""A longer stay suggests a resident whose phone is stuck."""
_MOTION_WINDOW = 3 * MINUTE
_MIN_ONSETS = 3
"""Without a door, an entry needs this many onsets in `_MOTION_WINDOW`, or two rooms."""


class Phase(StrEnum):
    """The phases of an away period."""

    HOME = "home"
    LEAVING = "leaving"
    VACANT = "vacant"
    ENTERED = "entered"
    """Someone is in, and the phones still have time to report a return."""
    REPORTED = "reported"
    DISTRUSTED = "distrusted"
    """The sensors contradict the phones. Nothing is reported until a resident is reported home."""


@dataclass(slots=True)
class EntryState(PersistentState):
    """The persistent state of `EntryDetector`. A time is 0 if unset."""

    TIME_FIELDS: ClassVar[tuple[str, ...]] = (
        "last_opening",
        "last_activity",
        "quiet_since",
        "entry_time",
        "onset_times",
    )

    phase: Phase = Phase.HOME
    last_opening: float = 0
    last_activity: float = 0
    """The last onset or opening."""
    quiet_since: float = 0
    """The later of `last_activity` and the last frame in which motion was not monitored."""
    entry_time: float = 0
    onset_times: list[float] = field(default_factory=list)
    """The onsets of the last `_MOTION_WINDOW` in the vacant home."""
    onset_room: int = 0
    """The room index of the last of those onsets."""
    has_motion: bool = False
    """Whether there was motion without a door opening in this away period."""
    motion_history: list[bool] = field(default_factory=list)
    lag_history: list[float] = field(default_factory=list)
    """For each return, the seconds for which the phones stayed away after the entry."""


class EntryDetector:
    """A state machine over the frames in which all residents are reported away."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.state = EntryState()

    @property
    def is_armed(self) -> bool:
        """Whether the next frame can lead to an event, so that no change may be deferred."""
        return self.state.phase not in (Phase.HOME, Phase.DISTRUSTED)

    def transform(self, batch: FrameBatch) -> list[PresenceEvent]:
        """Process `batch`, and return an event for each entry that no phone accounts for."""
        if not self._layout.persons:
            return []
        onsets = batch.edges[batch.edges["kind"] == ONSET]
        times = onsets["time"].tolist()
        rooms = [self._layout.sensor_room_indexes[index] for index in onsets["sensor"].tolist()]
        flags = batch.frames[["away", "observed", "ignored", "door_monitored"]].tolist()
        events = []
        first_onset = 0
        first_opening = 0
        for index, (away, observed, ignored, door_monitored) in enumerate(flags):
            end = batch.start + (index + 1) * MINUTE
            part = slice(first_onset, bisect_left(times, end, first_onset))
            openings = batch.openings[first_opening : bisect_left(batch.openings, end)]
            first_onset = part.stop
            first_opening += len(openings)
            if away and self.state.phase is Phase.VACANT and observed:
                self._detect_entry(times[part], rooms[part], openings, ignored)
            self._record_activity(end, times[part], openings, observed and not ignored)
            if not away:
                self._end_period(end - MINUTE, observed)
            elif observed and self._advance_phase(end, door_monitored):
                entry_time = self.state.entry_time
                events.append(PresenceEvent(PresenceEventType.ENTRY_WHILE_AWAY, end, entry_time))
        return events

    def _record_activity(
        self, end: float, onset_times: list[float], openings: list[float], is_monitored: bool
    ) -> None:
        state = self.state
        if openings:
            state.last_opening = openings[-1]
        if onset_times or openings:
            state.last_activity = max(onset_times + openings)
            state.quiet_since = state.last_activity
        if not is_monitored:
            state.quiet_since = end

    def _detect_entry(
        self, onset_times: list[float], rooms: list[int], openings: list[float], ignored: bool
    ) -> None:
        """Enter `ENTERED` at motion after an opening, or at motion that nothing else explains."""
        state = self.state
        opening = openings[0] if openings else state.last_opening
        if (ignored and openings) or any(
            0 <= time - opening <= _MOTION_WINDOW for time in onset_times
        ):
            self._start_entry(opening)
            return
        for time, room in zip(onset_times, rooms, strict=True):
            recent = [other for other in state.onset_times if time - other <= _MOTION_WINDOW]
            has_moved = bool(recent) and room != state.onset_room
            state.onset_times = [*recent, time][-_MIN_ONSETS:]
            state.onset_room = room
            if (has_moved or len(state.onset_times) == _MIN_ONSETS) and not state.has_motion:
                state.has_motion = True
                if sum(state.motion_history) < _MIN_PERIODS_WITH_MOTION:
                    self._start_entry(state.onset_times[0])
                    return

    def _start_entry(self, time: float) -> None:
        self.state.phase = Phase.ENTERED
        self.state.entry_time = time
        self.state.onset_times = []

    def _advance_phase(self, now: float, door_monitored: bool) -> bool:
        """Apply the transitions that depend on time. Return whether an entry is due at `now`."""
        state = self.state
        has_left = state.last_activity - state.last_opening <= _EXIT_DURATION or not door_monitored
        match state.phase:
            case Phase.HOME:
                # A phone that reports a departure without an opening has drifted, or is stuck.
                is_plausible = has_left or now - state.last_opening <= _MAX_DEPARTURE_LAG
                state.phase = Phase.LEAVING if is_plausible else Phase.DISTRUSTED
                return self._advance_phase(now, door_monitored)
            case Phase.LEAVING if now - state.quiet_since >= _VACANCY_DELAY:
                state.phase = Phase.VACANT
            case Phase.ENTERED if now - state.entry_time >= self._get_delay():
                state.phase = Phase.REPORTED
                return True
            case Phase.REPORTED:
                is_doorless = state.last_opening < state.entry_time
                if state.last_activity - state.entry_time > _MAX_STAY:
                    state.phase = Phase.DISTRUSTED
                elif (has_left or is_doorless) and now - state.quiet_since >= _REARM_DELAY:
                    state.phase = Phase.VACANT
        return False

    def _get_delay(self) -> float:
        """Return how long the phones get to report a return: twice the worst lag, and a frame."""
        lag = max(self.state.lag_history, default=0)
        return min(2 * lag + MINUTE, _MAX_PHONE_LAG) if lag > _MAX_PROMPT_LAG else _MIN_DELAY

    def _end_period(self, time: float, observed: bool) -> None:
        """Learn from the away period that ended at `time`, unless missing data ended it."""
        state = self.state
        if state.phase is Phase.HOME:
            return
        if observed and state.phase is not Phase.LEAVING:
            lag = time - state.entry_time if state.phase is not Phase.VACANT else 0
            is_late_report = 0 < lag <= _MAX_PHONE_LAG
            state.lag_history = [*state.lag_history, lag * is_late_report][-_HISTORY_LENGTH:]
            state.motion_history = [*state.motion_history, state.has_motion][-_HISTORY_LENGTH:]
        state.phase = Phase.HOME
        state.entry_time = 0
        state.has_motion = False
        state.onset_times = []
