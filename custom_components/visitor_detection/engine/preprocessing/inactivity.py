"""Distinguishes an inactive home from a stalled hub whose sensors keep their last states."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from typing import ClassVar

from ..units import DAY, HOUR, MINUTE
from .estimators import compute_adaptive_threshold
from .persistence import PersistentState
from .sources import SourceState

STALL_CHECK_INTERVAL = 10 * MINUTE
_MIN_THRESHOLD_AT_HOME = 3 * HOUR
_MIN_THRESHOLD_AWAY = 4.5 * HOUR
_MARGIN_AT_HOME = 14 * HOUR
_MARGIN_AWAY = 30 * HOUR
_HOUR_OFFSETS_AT_HOME = range(-2, 3)
_HOUR_OFFSETS_AWAY = range(-4, 5)
_DAILY_DECAY = 0.985
_MIN_LEARNED_DURATION = 30 * MINUTE
_MIN_REPORTED_DURATION = 14 * HOUR
_MAX_ABSENCE = 15 * DAY
"""Until this timeout, a stalled hub in an empty home is indistinguishable from an absence."""
_MIN_FALSE_TRIGGER_INTERVAL = 1.5 * HOUR
"""The shortest mean time between the onsets in an empty home."""
_MIN_EMPTY_EVIDENCE = 6 * HOUR
_DOORWAY_TIME = 10
_MAX_EPISODE_GAP = 10 * MINUTE
_ARRIVAL_WINDOW = 2 * MINUTE
"""The largest time between an arrival's first motion and its door opening."""


@dataclass(slots=True)
class DepartureTracker(PersistentState):
    """Tracks whether the last door event may have left the home empty."""

    TIME_FIELDS: ClassVar = ("last_door_time", "last_motion_time")

    is_plausible: bool = False
    is_arrival: bool = False
    last_door_time: float = 0.0
    last_motion_time: float = 0.0
    last_room_mask: int = 0
    late_onset_count: int = 0
    """The onsets that came too long after the last door event to be the person leaving."""

    def is_home_empty(self, now: float) -> bool:
        """Return whether the last door event was followed by false triggers at most.

        Either it was a departure, or rare onsets have shown for hours that the sensors work.
        """
        elapsed = now - self.last_door_time
        min_duration = self.late_onset_count * _MIN_FALSE_TRIGGER_INTERVAL
        working_duration = self.last_motion_time - self.last_door_time
        return elapsed < _MAX_ABSENCE and (
            (self.is_plausible and elapsed >= min_duration)
            or working_duration >= max(min_duration, _MIN_EMPTY_EVIDENCE)
        )

    def add_door_event(self, time: float, is_opening: bool) -> None:
        if is_opening:
            self.is_arrival = self.is_plausible and time - self.last_door_time > _MAX_EPISODE_GAP
        self.is_plausible = not self.is_arrival
        self.last_door_time = time
        self.late_onset_count = 0

    def add_onset(self, time: float, room_mask: int) -> None:
        """Rule out a departure if motion continues after the door event.

        Motion in the doorway is the person leaving, and a single late onset is a false trigger.
        """
        if self.is_plausible and (elapsed := time - self.last_door_time) > _DOORWAY_TIME:
            continues = min(elapsed, time - self.last_motion_time) < _MAX_EPISODE_GAP
            is_inside = room_mask != self.last_room_mask or elapsed > MINUTE
            self.is_plausible = not (continues and is_inside)
        self.late_onset_count += time - self.last_door_time > MINUTE
        self.last_motion_time = time
        self.last_room_mask = room_mask


@dataclass(slots=True)
class InactivityMonitor(PersistentState):
    """Learns the longest inactivity that starts in each hour of the day, at home and away."""

    TIME_FIELDS: ClassVar = ("last_activity_time", "pending_interval")

    last_activity_time: float = 0.0
    """0 if unknown."""
    room_coverage: float = 1.0
    """The coverage at `last_activity_time`. A lower coverage makes longer inactivity normal."""
    is_stalled: bool = False
    is_start_unobserved: bool = False
    """The inactivity started during an outage or a pause, when the resident may have left."""
    departure: DepartureTracker = field(default_factory=DepartureTracker)
    pending_interval: list[float] = field(default_factory=list)
    """The start and end of an inactivity, until it is known whether a door opening ended it."""
    pending_follows_departure: bool = False
    max_durations_at_home: list[float] = field(default_factory=lambda: [0.0] * 24)
    max_durations_away: list[float] = field(default_factory=lambda: [0.0] * 24)
    observed_hours: int = 0

    def add_activity(self, time: float) -> None:
        """End the current inactivity. Call this before passing the same change to `departure`."""
        start = self.last_activity_time
        if time - start > _MIN_LEARNED_DURATION and start and not self.is_start_unobserved:
            self.pending_interval = [start, time]
            self.pending_follows_departure = self.departure.is_plausible
        self.last_activity_time = time
        self.is_stalled = self.is_start_unobserved = False

    def has_fault(self, now: float) -> bool:
        """Return whether a stall has lasted too long to be a late morning or a long absence."""
        return self.is_stalled and now - self.last_activity_time > _MIN_REPORTED_DURATION

    def reset(self) -> None:
        """Discard the current inactivity, because the home is not being observed."""
        if not self.is_stalled:
            self.last_activity_time = 0.0
            self.pending_interval = []
            self.departure.is_plausible = False

    def update_hourly(self) -> None:
        """Count an observed hour, and decay the learned durations once a day."""
        if self.last_activity_time and not self.is_stalled:
            self.observed_hours += 1
            if self.observed_hours % 24 == 0:
                for durations in (self.max_durations_at_home, self.max_durations_away):
                    durations[:] = [_DAILY_DECAY * seconds for seconds in durations]

    def detect_stall(
        self, now: float, has_reliable_doors: bool, sensors: Iterable[SourceState], zone: tzinfo
    ) -> float | None:
        """Return the start of an inactivity that counts as missing data as of `now`, or None.

        Inactivity after a departure is an empty home, provided that all `sensors` turned off.
        """
        if self.pending_interval and self._can_classify_pending(now):
            return self._classify_pending(has_reliable_doors, zone)
        if not self.last_activity_time:
            self.last_activity_time = now
            self.is_start_unobserved = True
        start = self.last_activity_time
        if now - start < _MIN_THRESHOLD_AT_HOME or self.is_stalled or now % STALL_CHECK_INTERVAL:
            return None
        is_empty = has_reliable_doors and self.departure.is_home_empty(now)
        if is_empty and not any(sensor.state for sensor in sensors):
            return None
        is_away = self.departure.is_plausible or self.is_start_unobserved or not has_reliable_doors
        threshold = self._compute_threshold(datetime.fromtimestamp(start, zone).hour, is_away)
        self.is_stalled = now - start > threshold / max(self.room_coverage, 0.25)
        return start if self.is_stalled else None

    def erase_range(self, start: float, end: float, replacement: float) -> None:
        # Moving the last activity back to `replacement` would create a long inactivity.
        if start <= self.last_activity_time <= end and not self.is_stalled:
            self.last_activity_time = 0.0
        PersistentState.erase_range(self, start, end, replacement)
        if len(self.pending_interval) < 2:
            self.pending_interval = []

    def _can_classify_pending(self, now: float) -> bool:
        """Wait longer if the activity may be a false trigger in an empty home."""
        delay = 2 * _MAX_EPISODE_GAP if self.departure.is_plausible else _ARRIVAL_WINDOW
        return now - self.pending_interval[-1] >= delay

    def _classify_pending(self, has_reliable_doors: bool, zone: tzinfo) -> float | None:
        """Learn from `pending_interval`, and return its start if it was missing data.

        That is the case if it was unusually long, followed a departure and ended without a door.
        """
        start, end = self.pending_interval
        self.pending_interval = []
        if self.room_coverage < 0.75:
            return None
        departed = self.pending_follows_departure
        arrived = self.departure.last_door_time > end - _ARRIVAL_WINDOW
        is_away = not has_reliable_doors or (departed and (arrived or self.departure.is_plausible))
        hour = datetime.fromtimestamp(start, zone).hour
        threshold = self._compute_threshold(hour, is_away)
        durations = self.max_durations_away if is_away else self.max_durations_at_home
        # The clip limits how far one outlier can raise the threshold.
        durations[hour] = max(durations[hour], min(end - start, threshold))
        return start if departed and not is_away and end - start > threshold else None

    def _compute_threshold(self, hour: int, is_away: bool) -> float:
        """Return the longest normal inactivity that starts in the local `hour`, in seconds."""
        durations = [self.max_durations_at_home[(hour + i) % 24] for i in _HOUR_OFFSETS_AT_HOME]
        if is_away:
            durations += [self.max_durations_away[(hour + i) % 24] for i in _HOUR_OFFSETS_AWAY]
        return compute_adaptive_threshold(
            1.5 * max(durations) + 30 * MINUTE,
            _MIN_THRESHOLD_AWAY if is_away else _MIN_THRESHOLD_AT_HOME,
            _MARGIN_AWAY if is_away else _MARGIN_AT_HOME,
            self.observed_hours,
        )
