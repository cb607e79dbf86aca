"""The state and learned statistics of one source, and the chatter filter for motion sensors."""

from bisect import bisect_left
from dataclasses import dataclass, field
from itertools import accumulate
from math import log2
from typing import ClassVar

from ..units import DAY, HOUR, MINUTE
from .estimators import compute_adaptive_threshold
from .persistence import PersistentState

CHATTER_RECOVERY_TIME = 10 * MINUTE
"""A chattering sensor is trusted again after it has been off for this long."""
_MAX_GAP_IN_RUN = 5 * MINUTE
_MAX_ON_TIME_IN_RUN = 2 * MINUTE
_MAX_HOLDS_IN_RUN = 6
_GAPS_PER_TEST = 48
_MIN_TEST_DURATION = 20 * MINUTE
# Coefficients of variation of the gaps. A Poisson process has 1, and human activity has more.
_PERIODIC_VARIATION = 0.55
_POISSON_VARIATION = 1.0
_MIN_CHATTER_RUN = 2 * HOUR
_CHATTER_RUN_MARGIN = 12 * HOUR
_MIN_EPISODE = HOUR
_MAX_DAILY_EPISODE = 12 * HOUR
_EPISODE_TIMEOUT = 7 * DAY
_EPISODE_MARGIN = 30 * MINUTE
_GAPS_IN_RECURRENCE = 2

_BINS_PER_OCTAVE = 4
_BIN_CENTERS = [2 ** ((i + 0.5) / _BINS_PER_OCTAVE) - 1 for i in range(17 * _BINS_PER_OCTAVE)]
_MIN_DURATION_COUNT = 20
_MAX_DURATION_COUNT = 2000
_MAX_HOLD = 4 * MINUTE
_HOLD_BIN_COUNT = bisect_left(_BIN_CENTERS, _MAX_HOLD) + 1
_MIN_STUCK_ON_TIMEOUT = 15 * MINUTE
_MAX_STUCK_ON_TIMEOUT = 14 * HOUR
_WARMUP_HOURS = 60
"""Long enough to include two nights."""
_MIN_SILENCE_MINUTES = 90
_SILENCE_MARGIN_MINUTES = 600
_MIN_REGULAR_HOUR_FRACTION = 0.15


@dataclass(slots=True)
class ChatterFilter(PersistentState):
    """Detects a run of on/off cycles that is too regular or too long to be human activity.

    It keeps the moments of the off times (gaps) for the whole run, and for a recent window of it.
    """

    TIME_FIELDS: ClassVar = ("detected_at", "run_start", "last_episode")

    detected_at: float = 0.0
    """When chatter was detected, or 0 while the sensor is trusted."""
    run_start: float = 0.0
    """The start of the run in which chatter was detected."""
    last_episode: list[float] = field(default_factory=list)
    """The start and end of the last chatter that may recur at that time of day, like sunlight."""
    run_duration: float = 0.0
    max_run_duration: float = 0.0
    run_count: int = 0
    run_sum: float = 0.0
    run_squares: float = 0.0
    window_count: int = 0
    window_sum: float = 0.0
    window_squares: float = 0.0

    def add_gap(self, time: float, seconds: float, observed_hours: int) -> bool:
        """Add the off time before an onset at `time`, and return whether the sensor chatters."""
        if seconds > _MAX_GAP_IN_RUN:
            self.end_run()
            return False
        square = seconds * seconds
        self.run_duration += seconds
        self.run_count += 1
        self.run_sum += seconds
        self.run_squares += square
        self.window_count += 1
        self.window_sum += seconds
        self.window_squares += square
        if self.last_episode and self.run_count >= _GAPS_IN_RECURRENCE and self._is_due(time):
            return True
        if self.window_count >= _GAPS_PER_TEST and self.window_sum >= _MIN_TEST_DURATION:
            moments = (self.window_count, self.window_sum, self.window_squares)
            if _has_variation_below(_PERIODIC_VARIATION, *moments):
                return True
            self._reset_window()
        return self.run_duration >= _MIN_CHATTER_RUN and self._is_run_too_long(observed_hours)

    def mark_detected(self, time: float) -> None:
        """Distrust the sensor from `time`. The current run is not learned from."""
        self.detected_at = time
        self.run_start = time - self.run_duration
        self.run_duration = 0.0
        self.end_run()

    def mark_recovered(self, end: float) -> None:
        """Trust the sensor again. Its chatter ended at `end`."""
        if _MIN_EPISODE <= end - self.run_start <= _MAX_DAILY_EPISODE:
            self.last_episode = [self.run_start, end]
        self.detected_at = self.run_start = 0.0

    def has_fault(self, now: float) -> bool:
        """Return whether the sensor has been distrusted for long enough to report."""
        return bool(self.detected_at) and now - self.run_start >= _MIN_EPISODE

    def _is_due(self, time: float) -> bool:
        """Return whether `time` is on a later day, at the time of day of a recent episode."""
        start = self.last_episode[0] - _EPISODE_MARGIN
        end = self.last_episode[-1]
        return DAY <= time - start < _EPISODE_TIMEOUT and (time - start) % DAY <= end - start

    def end_run(self) -> None:
        self.max_run_duration = max(0.9995 * self.max_run_duration, self.run_duration)
        self.run_count = 0
        self.run_duration = self.run_sum = self.run_squares = 0.0
        self._reset_window()

    def _reset_window(self) -> None:
        self.window_count = 0
        self.window_sum = self.window_squares = 0.0

    def _is_run_too_long(self, observed_hours: int) -> bool:
        threshold = compute_adaptive_threshold(
            3 * self.max_run_duration, _MIN_CHATTER_RUN, _CHATTER_RUN_MARGIN, observed_hours
        )
        moments = (self.run_count, self.run_sum, self.run_squares)
        is_regular = _has_variation_below(_POISSON_VARIATION, *moments)
        return self.run_duration > threshold * (1 if is_regular else 2)


def _has_variation_below(limit: float, count: int, total: float, squares: float) -> bool:
    """Return whether a sample's coefficient of variation is below `limit`."""
    return count * squares < (1 + limit**2) * total**2


@dataclass(slots=True)
class SourceState(PersistentState):
    """The current state of a source, and its learned timing. Durations are in seconds."""

    TIME_FIELDS: ClassVar = ("last_change_time", "last_transition_time", "distrusted_until")

    state: bool | None = None
    last_change_time: float = 0.0
    last_transition_time: float = 0.0
    """The last change between off and on. Changes to or from unavailable do not count."""
    out_of_order: bool = False
    """Whether the source is stuck on or silent."""
    distrusted_until: float = 0.0
    hold: float = 0.0
    """How long the sensor stays on after a single movement."""
    stuck_on_timeout: float = _MAX_STUCK_ON_TIMEOUT
    durations: list[int] = field(default_factory=lambda: [0] * len(_BIN_CENTERS))
    """A histogram of the on times, with logarithmic bins."""
    low_durations: list[float] = field(default_factory=lambda: _BIN_CENTERS[:_HOLD_BIN_COUNT])
    """A running estimate of a low quantile of the on times in each bin."""
    max_durations: list[float] = field(default_factory=lambda: [0.0, 0.0])
    """The two longest recent on times, ascending. The longest may be a lost `off` message."""
    silent_minutes: int = 0
    """The number of minutes with motion in the home since `last_transition_time`."""
    max_silent_minutes: float = 0.0
    hours_known: int = 0
    """The number of hours in which the source was available."""
    active_hours: int = 0
    chatter: ChatterFilter = field(default_factory=ChatterFilter)

    @property
    def is_working(self) -> bool:
        return self.state is not None and not self.out_of_order and not self.chatter.detected_at

    def add_duration(self, seconds: float) -> bool:
        """Add a completed on time, and return whether `hold` was estimated again."""
        index = int(log2(seconds + 1) * _BINS_PER_OCTAVE)
        updates_hold = False
        if index < _HOLD_BIN_COUNT:
            count = self.durations[index] = self.durations[index] + 1
            error = seconds - self.low_durations[index]
            self.low_durations[index] += error * (1 if count == 1 else 0.7 if error < 0 else 0.05)
            if count < 3:
                updates_hold = True
                self._estimate_hold()
        else:
            self.durations[min(index, len(_BIN_CENTERS) - 1)] += 1
            duration = min(seconds, _MAX_STUCK_ON_TIMEOUT)
            self.max_durations = sorted([*self.max_durations, duration])[1:]
        if seconds > _MAX_ON_TIME_IN_RUN + _MAX_HOLDS_IN_RUN * self.hold:
            self.chatter.end_run()
        else:
            self.chatter.run_duration += seconds
        return updates_hold

    def update_hourly(self, now: float, motion_minutes: int, is_sedentary: bool = False) -> None:
        """Update the timing and the silence check after an hour with `motion_minutes` of motion.

        `is_sedentary` means that the resident stayed in another room. It doubles the silence limit.
        """
        self.last_transition_time = self.last_transition_time or now
        self.hours_known += self.state is not None
        if self.last_transition_time >= now - HOUR:
            # The clip limits how far one fault can raise the threshold.
            silence = min(self.silent_minutes, 1.5 * self._compute_silence_threshold())
            self.max_silent_minutes = max(0.998 * self.max_silent_minutes, silence)
            self.silent_minutes = 0
            self.active_hours += 1
            if self.hours_known <= _WARMUP_HOURS or self.active_hours % 6 == 0:
                self._estimate_hold()
                self._estimate_stuck_on_timeout()
        elif self.state is not None:
            self.silent_minutes += motion_minutes
            threshold = self._compute_silence_threshold() * (2 if is_sedentary else 1)
            if not self.state and self.silent_minutes > threshold:
                self.out_of_order = True

    def is_silent(self, now: float, rare_use_timeout: float = 3 * DAY) -> bool:
        """Return whether the source has been silent for long enough to report a fault."""
        is_regular = self.active_hours > _MIN_REGULAR_HOUR_FRACTION * self.hours_known
        timeout = DAY if is_regular else rare_use_timeout
        return (
            now - self.last_transition_time > timeout
            and self.silent_minutes > 2 * self._compute_silence_threshold()
        )

    def _compute_silence_threshold(self) -> float:
        return compute_adaptive_threshold(
            1.5 * self.max_silent_minutes,
            _MIN_SILENCE_MINUTES,
            _SILENCE_MARGIN_MINUTES,
            self.hours_known,
        )

    def _estimate_hold(self) -> None:
        """Use the first well-populated histogram bin. Only glitches are shorter than the hold."""
        counts = self.durations[:_HOLD_BIN_COUNT]
        if min_count := max(counts) / 8:
            first = next(index for index, count in enumerate(counts) if count >= min_count)
            self.hold = min(self.low_durations[first], _MAX_HOLD)
        elif any(self.durations):
            self.hold = _MAX_HOLD

    def _estimate_stuck_on_timeout(self) -> None:
        """Use a multiple of the 99th percentile of the on times, and decay the histogram."""
        self.max_durations = [0.95 * seconds for seconds in self.max_durations]
        cumulative = list(accumulate(self.durations))
        if cumulative[-1] < _MIN_DURATION_COUNT:
            return
        percentile = _BIN_CENTERS[bisect_left(cumulative, 0.99 * cumulative[-1])]
        may_be_presence_sensor = percentile > 2 * self.hold + _MAX_HOLD
        if may_be_presence_sensor and self.hours_known < _WARMUP_HOURS:
            percentile = _MAX_STUCK_ON_TIMEOUT
        timeout = max(_MIN_STUCK_ON_TIMEOUT, 4 * percentile, 2 * self.max_durations[0])
        self.stuck_on_timeout = min(_MAX_STUCK_ON_TIMEOUT, timeout)
        if cumulative[-1] > _MAX_DURATION_COUNT:
            self.durations = [round(count * 0.75) for count in self.durations]
