"""The method of Howedi et al. for live use: hourly thresholds, and visit times from the door."""

from dataclasses import astuple, dataclass, replace
import math

from ...preprocessing.frames import FrameBatch, MinuteFrame
from ...reasons import Reason, ReasonCode
from ...units import DAY, HOUR, MINUTE, JsonObject
from ..base import (
    DetectorResult,
    DetectorUpdate,
    FrameDetector,
    Labels,
    TrainingStatus,
    VisitCandidate,
)
from .hourly_measures import MIN_EARLIER_DAYS, MOBILITY, HourlyAggregator, Measure
from .windows import RunSegmenter, build_result

MIN_VISIT_DURATION = 10 * MINUTE
MAX_VISIT_DURATION = 4 * HOUR
MAX_UNFLAGGED_DURATION = 2 * HOUR
"""The time of a visit that may lie outside flagged hours."""
MIN_ACTIVE_FRACTION = 2 / 3
"""An interval with motion in fewer of its minutes is an absence, or the resident at rest."""
MIN_RATE_RATIO = 0.5
"""A visit's room change rate must exceed this fraction of that of each adjacent visit."""
_MIN_DOOR_MINUTES = 30
REASON_CODES = {
    Measure.SHEN: ReasonCode.HIGH_SHEN,
    Measure.PEREN: ReasonCode.HIGH_PEREN,
    Measure.MPE: ReasonCode.HIGH_MPE,
    MOBILITY: ReasonCode.HIGH_MOBILITY,
}


@dataclass(slots=True)
class _DoorInterval:
    """The interval from one door opening to the next. It is serialized by field order."""

    start: float
    end: float | None = None
    flagged_seconds: float = 0.0
    active_minutes: int = 0
    room_changes: int = 0
    previous_rate: float = 0.0
    """The room change rate of a finalized visit that ended at `start`."""

    def compute_rate(self, now: float) -> float:
        """Return the room changes per second."""
        return self.room_changes / ((self.end or now) - self.start)

    def compute_adjacent_rate(self, intervals: list[_DoorInterval], now: float) -> float:
        """Return the highest room change rate among the adjacent `intervals`."""
        rates = [
            other.compute_rate(now)
            for other in intervals
            if other is not self
            and max(self.start - (other.end or now), other.start - (self.end or now))
            < MIN_VISIT_DURATION
        ]
        return max([self.previous_rate, *rates])

    def is_plausible_visit(self, measured_until: float, now: float) -> bool:
        """Check duration, flags and activity. `measured_until` is the end of the last full hour."""
        end = self.end or now
        duration = end - self.start
        measured_seconds = min(end, measured_until) - self.start
        return (
            MIN_VISIT_DURATION <= duration <= MAX_VISIT_DURATION
            and self.flagged_seconds > max(0, measured_seconds - MAX_UNFLAGGED_DURATION)
            and self.active_minutes * MINUTE >= MIN_ACTIVE_FRACTION * duration
        )


class ThresholdDetector(FrameDetector):
    """Classifies the intervals between door openings, or whole hours if no door is monitored."""

    def __init__(self, measure: str, hours: HourlyAggregator) -> None:
        self._measure = measure
        self._hours = hours
        self._reason = Reason(REASON_CODES[measure])
        self._segmenter = RunSegmenter(REASON_CODES[measure])
        self._intervals: list[_DoorInterval] = []
        """The intervals that overlap the current hour."""
        self._door_minutes = 0
        self._time = math.inf
        """Within a batch, the end of the current frame. `hours` already holds the whole batch."""

    @property
    def training_status(self) -> TrainingStatus | None:
        hour_count = self._hours.count_hours_before(self._time - HOUR + 1)
        seconds_left = MIN_EARLIER_DAYS * DAY - hour_count * HOUR
        return TrainingStatus("history", seconds_left) if seconds_left > 0 else None

    def transform(self, batch: FrameBatch) -> list[DetectorUpdate]:
        self._time = batch.start
        updates = super().transform(batch)
        self._time = math.inf
        return updates

    def process_frame(self, frame: MinuteFrame) -> DetectorResult | None:
        intervals = self._intervals
        now = frame.start + MINUTE
        self._time = now
        self._door_minutes += frame.door_monitored
        for time in frame.openings:
            if intervals and intervals[-1].end is None:
                intervals[-1].end = time
            intervals.append(_DoorInterval(time))
        if intervals and frame.active_rooms:
            intervals[-1].active_minutes += 1
            intervals[-1].room_changes += self._hours.get_room_changes(frame.start)
        if not now % HOUR:
            return self._process_hour(now - HOUR, now)
        if frame.openings and not self._segmenter.ongoing_run:
            visits = _select_visits(intervals, now // HOUR * HOUR, now)
            return _build_interval_result(intervals, self._build_candidates(visits), now)
        return None

    def _process_hour(self, start: int, end: int) -> DetectorResult:
        """Apply the threshold to a completed hour, and discard the intervals that are final."""
        hour = self._hours.find_hour(start)
        is_door_monitored = self._door_minutes >= _MIN_DOOR_MINUTES
        is_flagged = hour is not None and hour.exceeds(self._measure)
        self._door_minutes = 0
        candidates = self._segmenter.add_window(start, end, is_flagged and not is_door_monitored)
        if hour is None or not is_door_monitored:
            return self._truncate_intervals(start, candidates)
        if is_flagged:
            for interval in self._intervals:
                interval.flagged_seconds += (interval.end or end) - max(interval.start, start)
        visits = _select_visits(self._intervals, end, end)
        candidates += self._build_candidates(visits)
        result = _build_interval_result(self._intervals, candidates, end)
        self._intervals = [
            last for last in self._intervals[-1:] if end - last.start <= MAX_VISIT_DURATION
        ]
        for last in self._intervals:
            last.previous_rate = last.compute_adjacent_rate(visits, end)
        return result

    def _truncate_intervals(
        self, time: int, hourly_candidates: list[VisitCandidate]
    ) -> DetectorResult:
        """End all intervals at `time`, after which motion or door data is missing."""
        intervals = [
            replace(interval, end=min(interval.end or time, time))
            for interval in self._intervals
            if interval.start < time
        ]
        self._intervals = []
        visits = _select_visits(intervals, time, time)
        candidates = self._build_candidates(visits, door_confirmed=False)
        return _build_interval_result(intervals, candidates + hourly_candidates, time)

    def _build_candidates(
        self, visits: list[_DoorInterval], *, door_confirmed: bool = True
    ) -> list[VisitCandidate]:
        return [
            VisitCandidate(visit.start, visit.end, door_confirmed, reasons=(self._reason,))
            for visit in visits
        ]

    def set_labels(self, labels: Labels) -> None:
        """Ignore `labels`: the method is unsupervised."""

    def erase_range(self, start: float, end: float) -> None:
        self._segmenter.erase_range(start, end)
        self._intervals = [
            interval
            for interval in self._intervals
            if interval.start >= end or (interval.end or end) <= start
        ]

    def serialize(self) -> JsonObject:
        return {
            "ongoing_run": self._segmenter.serialize(),
            "door_intervals": [list(astuple(interval)) for interval in self._intervals],
            "door_minutes": self._door_minutes,
        }

    def restore(self, stored: JsonObject) -> None:
        self._segmenter.restore(stored["ongoing_run"])
        self._intervals = [_DoorInterval(*row) for row in stored["door_intervals"]]
        self._door_minutes = stored["door_minutes"]


def _select_visits(
    intervals: list[_DoorInterval], measured_until: int, now: int
) -> list[_DoorInterval]:
    """Return the plausible visits, except the resident's activity just before or after one."""
    plausible = [item for item in intervals if item.is_plausible_visit(measured_until, now)]
    return [
        interval
        for interval in plausible
        if interval.compute_rate(now)
        > MIN_RATE_RATIO * interval.compute_adjacent_rate(plausible, now)
    ]


def _build_interval_result(
    intervals: list[_DoorInterval], candidates: list[VisitCandidate], now: int
) -> DetectorResult:
    starts = [item.start for item in intervals] + [item.start for item in candidates]
    return build_result(min(starts, default=now), candidates)
