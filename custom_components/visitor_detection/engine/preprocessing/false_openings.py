"""Filter for openings that a door contact reports while the door stays closed."""

from dataclasses import dataclass, field
from typing import ClassVar

from ..units import HOUR, MINUTE
from .bursts import LOOKAHEAD
from .persistence import PersistentState

MAX_DURATION = LOOKAHEAD
"""Opening durations are whole seconds, clipped to this: a later closing is not yet known."""
_HOURLY_DECAY = 0.98
_MIN_TOTAL_WITHOUT_MOTION = 10
_MIN_COUNT_WITHOUT_MOTION = 4
_MIN_FRACTION_WITHOUT_MOTION = 0.2
_RECENT_OPENING_COUNT = 24
_MIN_HEARTBEATS = 4
_MAX_MISSED_HEARTBEATS = 3
_MIN_HEARTBEAT_PERIOD = 2 * MINUTE
_MAX_HEARTBEAT_PERIOD = 13 * HOUR


@dataclass(slots=True)
class FalseOpeningFilter(PersistentState):
    """Identifies false openings by a constant duration or by a constant period (a heartbeat)."""

    TIME_FIELDS: ClassVar = ("detected_at", "last_heartbeat_time", "recent_times")

    detected_at: float = 0.0
    """When false openings were detected, or 0."""
    counts: list[float] = field(default_factory=lambda: [0.0] * (MAX_DURATION + 1))
    """Decaying counts of the openings of about the last two days, by duration."""
    counts_without_motion: list[float] = field(default_factory=lambda: [0.0] * (MAX_DURATION + 1))
    """The same for the openings without motion in their own or the adjacent frames."""
    false_durations: list[int] = field(default_factory=list)
    current_frame_durations: list[int] = field(default_factory=list)
    previous_frame_durations: list[int] = field(default_factory=list)
    heartbeat_period: float = 0.0
    last_heartbeat_time: float = 0.0
    recent_times: list[float] = field(default_factory=list)

    def classify_opening(self, time: float, duration: int) -> bool:
        """Record an opening, and return whether it is false."""
        self.current_frame_durations.append(duration)
        is_heartbeat = self._matches_heartbeat(time) or self._detect_heartbeat(time)
        if is_heartbeat:
            self.last_heartbeat_time = time
            self.detected_at = self.detected_at or time
        self.recent_times = [*self.recent_times[1 - _RECENT_OPENING_COUNT :], time]
        if duration == MAX_DURATION and self.false_durations:
            return False
        return is_heartbeat or duration in self.false_durations

    def update_counts(self, without_motion: bool, is_monitored: bool) -> bool:
        """Count the previous frame's openings. Return whether the current frame has any."""
        for duration in self.previous_frame_durations if is_monitored else ():
            self.counts[duration] += 1
            self.counts_without_motion[duration] += without_motion
        self.previous_frame_durations = self.current_frame_durations
        self.current_frame_durations = []
        return bool(self.previous_frame_durations)

    def update_hourly(self, now: float) -> None:
        """Decay the counts, and update `false_durations` and `detected_at`."""
        counts = self.counts = [_HOURLY_DECAY * count for count in self.counts]
        suspect = [_HOURLY_DECAY * count for count in self.counts_without_motion]
        self.counts_without_motion = suspect
        if now - self.last_heartbeat_time > 2 * _MAX_MISSED_HEARTBEATS * self.heartbeat_period:
            self.heartbeat_period = 0.0
        hysteresis = 0.5 if self.detected_at else 1
        # Without a sensor near the door, true openings of any duration have no motion either.
        baseline = (suspect[MAX_DURATION] + 0.5) / (counts[MAX_DURATION] + 1)
        min_fraction = max(_MIN_FRACTION_WITHOUT_MOTION, 3 * baseline)
        self.false_durations = [
            duration
            for duration in range(MAX_DURATION)
            if suspect[duration]
            >= hysteresis * max(_MIN_COUNT_WITHOUT_MOTION, min_fraction * counts[duration])
        ]
        min_total = max(_MIN_TOTAL_WITHOUT_MOTION, _MIN_FRACTION_WITHOUT_MOTION * sum(counts))
        if self.false_durations or sum(suspect) >= hysteresis * min_total or self.heartbeat_period:
            self.detected_at = self.detected_at or now
        else:
            self.detected_at = 0.0

    def _matches_heartbeat(self, time: float) -> bool:
        """Test both phases: some radios count from the last heartbeat, some from any report."""
        period = self.heartbeat_period
        return bool(period) and any(
            abs(time - earlier - count * period) <= _compute_jitter(period)
            for earlier in (self.last_heartbeat_time, *self.recent_times[-1:])
            for count in range(1, _MAX_MISSED_HEARTBEATS + 1)
        )

    def _detect_heartbeat(self, time: float) -> bool:
        """Set `heartbeat_period` and return True if `time` continues a periodic series."""
        if self.heartbeat_period or sum(self.counts_without_motion) < 0.5:
            return False
        for earlier in reversed(self.recent_times):
            period = time - earlier
            jitter = _compute_jitter(period)
            if _MIN_HEARTBEAT_PERIOD <= period <= _MAX_HEARTBEAT_PERIOD and all(
                any(abs(time - other - count * period) <= jitter for other in self.recent_times)
                for count in range(2, _MIN_HEARTBEATS + 1)
            ):
                self.heartbeat_period = period
                return True
        return False


def _compute_jitter(period: float) -> float:
    return max(2.0, period / 300)
