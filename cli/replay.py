"""Replays a history through the engine, and records what it would have shown live."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
import math
from operator import itemgetter

from visitor_detection.engine.config import Layout
from visitor_detection.engine.detectors import DetectionSettings, Method
from visitor_detection.engine.detectors.base import ProbabilitySegment, TrainingStatus
from visitor_detection.engine.detectors.baselines.hourly_measures import HourMeasures
from visitor_detection.engine.detectors.baselines.mmpp import MmppDetector
from visitor_detection.engine.detectors.baselines.svm import SvmDetector
from visitor_detection.engine.detectors.baselines.windows import ScoredWindow
from visitor_detection.engine.engine import Engine, EngineStatus
from visitor_detection.engine.intervals import merge_intervals, subtract_interval, sum_durations
from visitor_detection.engine.planned_visits.models import Outcome
from visitor_detection.engine.preprocessing.bursts import LOOKAHEAD
from visitor_detection.engine.preprocessing.faults import Fault, FaultKind
from visitor_detection.engine.preprocessing.frames import Change
from visitor_detection.engine.presence.models import PresenceEvent
from visitor_detection.engine.queries import UnvisitedRing, VisitQueries
from visitor_detection.engine.reporting.catalog import MessageCatalog
from visitor_detection.engine.reporting.serializers import RecordSerializer
from visitor_detection.engine.units import DAY, HOUR, MINUTE, Interval, JsonObject
from visitor_detection.engine.visits.models import Visit

from .feeders import AnswerFeeder, CalendarFeeder, DiaryFeeder, get_day_end
from .progress import Progress
from .readers.intervals import Answer

PUBLISHED_SUFFIX = "-paper"
_FINALIZATION_LAG = 10 * DAY
"""No detector revises older data, and the engine retains probabilities and rings for longer."""


@dataclass
class Replay:
    """The engine's output for the history from `start` to `end`."""

    layout: Layout
    settings: DetectionSettings
    start: float
    end: float
    queries: VisitQueries
    """The engine's records at `end`."""
    labelled_until: float = 0
    """The end of the day of the last diary entry or answer."""
    planned_visits: list[JsonObject] = field(default_factory=list)
    """The event data of each planned visit's first outcome."""
    visits: list[Visit] = field(default_factory=list)
    live: list[tuple[float, float | None]] = field(default_factory=list)
    """The intervals in which "Visitor present" was on, including the processing delay."""
    hours: list[HourMeasures] = field(default_factory=list)
    probabilities: list[ProbabilitySegment] = field(default_factory=list)
    """The final probabilities. Only the automatic detector has any."""
    scores: list[ScoredWindow] = field(default_factory=list)
    """The quantity on which the method decides, in order."""
    presence_events: list[PresenceEvent] = field(default_factory=list)
    door_openings: list[float] = field(default_factory=list)
    rings_without_visit: list[UnvisitedRing] = field(default_factory=list)
    status_intervals: dict[EngineStatus, list[Interval]] = field(
        default_factory=lambda: {status: [] for status in EngineStatus}
    )
    training_status: TrainingStatus | None = None
    """What the detector still required at `end`."""
    faults: list[Fault] = field(default_factory=list)
    """Each source's first fault of each kind."""
    is_published_method: bool = False
    """Whether the visits and scores are from the offline method of Howedi et al."""

    @property
    def method(self) -> str:
        """The method's name in the command."""
        return self.settings.method + PUBLISHED_SUFFIX * self.is_published_method

    @property
    def visit_intervals(self) -> list[Interval]:
        """The intervals of `visits`, with an ongoing one truncated at `end`."""
        return [(visit.start, min(visit.end_or_inf, self.end)) for visit in self.visits]

    @property
    def missing_data(self) -> list[Interval]:
        """The intervals in which motion data was missing or ignored."""
        intervals = self.status_intervals
        return merge_intervals(intervals[EngineStatus.NO_DATA] + intervals[EngineStatus.IGNORING])

    @property
    def gaps(self) -> list[Interval]:
        """The intervals in which detection was suspended, other than for training."""
        return merge_intervals(
            self.missing_data + self.status_intervals[EngineStatus.EXTRA_RESIDENTS]
        )

    @property
    def monitored_seconds(self) -> float:
        """The total time in which a visit could have been detected."""
        return sum_durations(self.status_intervals[EngineStatus.MONITORING])

    def get_hourly_scores(self, measure: str) -> list[ScoredWindow]:
        """Return the value and threshold of `measure` for each observed hour."""
        return [
            ScoredWindow(
                hour.start, hour.start + HOUR, hour.values[measure], hour.thresholds.get(measure)
            )
            for hour in self.hours
        ]


def replay(  # noqa: PLR0913
    layout: Layout,
    changes: Sequence[Change],
    settings: DetectionSettings | None = None,
    diary: list[Interval] | None = None,
    until: float | None = None,
    *,
    plans: list[Interval] | None = None,
    answers: Sequence[Answer] = (),
) -> Replay:
    """Replay the sorted `changes` up to `until`, by default the last change.

    A batch is one UTC day, or shorter if a label or a planned visit is due.
    """
    start = changes[0][0]
    end = changes[-1][0] if until is None else until
    engine = Engine(layout, settings or DetectionSettings(), start)
    result = Replay(layout, engine.settings, start, end, engine.queries)
    if label_ends := [label[1] for label in (*(diary or ()), *answers)]:
        result.labelled_until = get_day_end(max(label_ends), layout.time_zone)
    calendar = CalendarFeeder(engine, plans or [], start)
    label_feeders = (DiaryFeeder(engine, diary or [], start), AnswerFeeder(engine, answers))
    recorder = _Recorder(engine, result)
    end_index = 0
    day_count = int((end - start) // DAY) + 1
    with Progress(f"Replaying with {result.method}") as progress:
        while (time := engine.next_frame_time) + MINUTE + LOOKAHEAD <= end:
            batch_end = min(
                (time // DAY + 1) * DAY,
                calendar.get_next_update(time),
                *(feeder.get_next_update() for feeder in label_feeders),
            )
            batch_end = max(time + MINUTE, math.ceil(batch_end / MINUTE) * MINUTE)
            now = min(batch_end, (end - LOOKAHEAD) // MINUTE * MINUTE) + LOOKAHEAD
            first_index = end_index
            end_index = bisect_left(changes, now, first_index, key=itemgetter(0))
            engine.process_changes(changes[first_index:end_index], now)
            for feeder in label_feeders:
                feeder.update(engine.next_frame_time)
            if plans:
                calendar.update(now)
            recorder.on_batch_end()
            progress.update(f"day {(now - start) // DAY + 1:.0f} of {day_count}")
    recorder.close_status_interval()
    for feeder in label_feeders:
        feeder.update(math.inf)
    recorder.finish()
    return result


class _Recorder:
    """Copies the live state, and the data that the engine retains only for weeks, to a result."""

    def __init__(self, engine: Engine, result: Replay) -> None:
        self._engine = engine
        self._result = result
        self._status = EngineStatus.TRAINING
        self._status_start = engine.next_frame_time
        self._is_present = False
        self._copied_until: float = engine.next_frame_time
        self._serializer = RecordSerializer(
            engine.queries, engine.layout.time_zone, MessageCatalog.for_language("en")
        )
        engine.set_observer(self)
        if isinstance(detector := engine.detector, SvmDetector | MmppDetector):
            detector.score_listener = result.scores.append

    def on_log_updated(self) -> None:
        """Record changes of presence and status, and the new hours and door openings."""
        engine = self._engine
        result = self._result
        if bool(engine.visitor_present) is not self._is_present:
            self._is_present = not self._is_present
            now = engine.next_frame_time + LOOKAHEAD
            result.live.append((now, None) if self._is_present else (result.live.pop()[0], now))
        if (status := engine.status) is not self._status:
            frame_start = engine.next_frame_time - MINUTE
            if frame_start > self._status_start:
                result.status_intervals[self._status].append((self._status_start, frame_start))
            self._status = status
            self._status_start = frame_start
            if status is EngineStatus.EXTRA_RESIDENTS:
                self._add_faults([Fault(FaultKind.CROWDED, None, engine.next_frame_time)])
        hours = engine.queries.hourly_measures
        last_hour = result.hours[-1].start if result.hours else -math.inf
        if hours and hours[-1].start > last_hour:
            result.hours += [hour for hour in hours if hour.start > last_hour]
        openings = result.door_openings
        start = math.nextafter(openings[-1], math.inf) if openings else 0
        openings += engine.queries.get_door_openings(start, math.inf)

    def on_hour(self, time: int) -> None:
        """Record the faults that are active at `time`."""
        self._add_faults(self._engine.get_faults(time))

    def on_batch_end(self) -> None:
        """Record the current state and the events, and periodically copy the final data."""
        engine = self._engine
        self.on_log_updated()
        events = engine.pending_events
        self._result.planned_visits += [
            self._serializer.serialize_event(event, event.planned_visit)
            for event in events
            if event.planned_visit and isinstance(event.event_type, Outcome)
        ]
        engine.mark_delivered(events)
        presence_events = engine.pending_presence_events
        self._result.presence_events += presence_events
        engine.mark_presence_delivered(presence_events)
        if engine.next_frame_time >= self._copied_until + 2 * _FINALIZATION_LAG:
            self._copy_final_data((engine.next_frame_time - _FINALIZATION_LAG) // DAY * DAY)

    def close_status_interval(self) -> None:
        """Record the last status interval, and the faults at its end."""
        end = self._engine.next_frame_time
        self._result.status_intervals[self._status].append((self._status_start, end))
        self.on_hour(end)

    def finish(self) -> None:
        """Copy the final log and the remaining data."""
        engine = self._engine
        result = self._result
        engine.mark_delivered(engine.pending_events)
        self._copy_final_data(math.inf)
        # These intervals proved invalid only after their status was recorded.
        intervals = result.status_intervals
        invalidated = engine.queries.get_invalidated_intervals(result.start, result.end)
        for interval in invalidated:
            for status in intervals:
                intervals[status] = subtract_interval(intervals[status], *interval)
        intervals[EngineStatus.NO_DATA] = merge_intervals(
            intervals[EngineStatus.NO_DATA] + invalidated
        )
        result.visits = engine.queries.get_visits()
        result.training_status = engine.training_status
        if result.settings.method is Method.AUTO:
            result.scores = [
                ScoredWindow(segment.start, segment.end, segment.company, None)
                for segment in result.probabilities
            ]
        elif result.settings.method not in (Method.SVM, Method.MMPP):
            result.scores = result.get_hourly_scores(result.settings.method)

    def _copy_final_data(self, end: float) -> None:
        queries = self._engine.queries
        self._result.probabilities += queries.get_probability_segments(self._copied_until, end)
        self._result.rings_without_visit += queries.get_rings_without_visit(self._copied_until, end)
        self._copied_until = end

    def _add_faults(self, faults: list[Fault]) -> None:
        recorded = self._result.faults
        for fault in faults:
            if all((other.kind, other.source) != (fault.kind, fault.source) for other in recorded):
                recorded.append(fault)
