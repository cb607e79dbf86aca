"""Read-only queries on the visit log, planned visits, coverage and sensor health."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile
import math
from operator import attrgetter
from typing import NamedTuple

from .aggregates import (
    PeriodTotals,
    Trend,
    compute_totals,
    compute_trend,
    count_days_since_visit,
    get_unplanned_interval,
)
from .detectors.base import ProbabilitySegment
from .detectors.baselines.hourly_measures import HourMeasures
from .discovery.sensor_quality import QualityEvaluator
from .events import PublishedState
from .intervals import clip_intervals, merge_intervals
from .pipeline import Pipeline
from .planned_visits.models import KEPT_OUTCOMES, PlannedVisit, Result
from .planned_visits.overrides import Override, OverrideType
from .preprocessing.devices import ANSWER_TIMEOUT
from .preprocessing.frames import Reading
from .repository import VisitRepository
from .units import MINUTE, Interval
from .visits.corrections import Correction
from .visits.coverage import Coverage, CoverageLevel
from .visits.log import VisitLog
from .visits.models import Visit
from .visits.questions import QUESTION_LIFETIME, QuestionRecord, find_answer, is_covered
from .visits.timeline import Timeline

_DETECTION_DELAY = 45 * MINUTE
"""How long after a door opening the detector may still log a visit that started with it."""


class UnvisitedRing(NamedTuple):
    """The first of a series of rings. `answered` is None if the door was not monitored."""

    time: float
    answered: bool | None


def find_rings_without_visit(
    log: VisitLog, coverage: Coverage, timeline: Timeline, start: float, end: float
) -> list[UnvisitedRing]:
    """Return the rings from `start` to `end`, except where a visit did or might have followed."""
    rings = []
    for time, deadline in merge_intervals(
        [(ring, ring + ANSWER_TIMEOUT) for ring in timeline.rings]
    ):
        if not start <= time < end or deadline > coverage.processed_until:
            continue
        answered = timeline.has_door_opened(time, deadline)
        if answered is not False and (
            deadline + _DETECTION_DELAY > coverage.processed_until
            or coverage.get_gaps(time, deadline + _DETECTION_DELAY)
            or log.get_visits(time, deadline + MINUTE)
        ):
            continue
        rings.append(UnvisitedRing(time, answered))
    return rings


MAX_PROCESSING_LAG = 3 * MINUTE
"""If processing is further behind the clock than this, the unprocessed time is unmonitored."""


@dataclass(frozen=True, slots=True)
class SourceHealth:
    """The state of a source for diagnostics, which must not contain timestamps."""

    available: bool
    stuck: bool
    hold_time: float


class VisitQueries:
    """Queries of one engine. Each list is sorted, and has what overlaps `start` to `end`."""

    def __init__(self, repository: VisitRepository, pipeline: Pipeline) -> None:
        self._repository = repository
        self._pipeline = pipeline
        self.get_sensor_quality = QualityEvaluator(pipeline).get_assessment

    @property
    def start_time(self) -> float:
        """Return when monitoring started, or 0."""
        return self._repository.coverage.start_time

    @property
    def processed_until(self) -> float:
        """Return the end of the last processed minute."""
        return self._repository.coverage.processed_until

    @property
    def ongoing_visit(self) -> Visit | None:
        """Return the visit that has no end yet, if any."""
        return self._repository.log.ongoing

    def get_visits(self, start: float = -math.inf, end: float = math.inf) -> list[Visit]:
        """Return the logged visits."""
        return self._repository.log.get_visits(start, end)

    def iter_visits_newest_first(self) -> Iterator[Visit]:
        """Yield all logged visits in reverse order."""
        return self._repository.log.iter_newest_first()

    def get_restorable_visits(self, start: float = -math.inf, end: float = math.inf) -> list[Visit]:
        """Return the visits that the user rejected or `relearn` withdrew."""
        return self._repository.log.get_restorable_visits(start, end)

    def get_undone_additions(self, start: float = -math.inf, end: float = math.inf) -> list[Visit]:
        """Return the visits that the user added and then undid, which can be restored."""
        log = self._repository.log
        removed_ids = (key for key, override in log.overrides.items() if override.start is None)
        visits = filter(None, map(log.find_undone_addition, removed_ids))
        return sorted(
            (visit for visit in visits if visit.end_or_inf > start and visit.start < end),
            key=attrgetter("start"),
        )

    def get_corrections(self, start: float = -math.inf, end: float = math.inf) -> list[Correction]:
        """Return the corrections that affect the range in creation order, including undone ones."""
        log = self._repository.log
        visit_ids = {
            visit.id for visit in log.get_visits(start, end) + log.get_restorable_visits(start, end)
        }

        def is_in_range(correction: Correction) -> bool:
            reference = correction.detection_ref
            time = correction.start or (reference.start if reference else correction.created.time)
            overlaps = time < end and start <= (correction.end or time)
            return overlaps or correction.visit_id in visit_ids

        return list(filter(is_in_range, log.corrections.values()))

    def get_questions(self, asked_since: float = -math.inf) -> list[QuestionRecord]:
        """Return the questions in the order asked, including the answered ones."""
        questions = self._repository.questions.values()
        return sorted(
            (question for question in questions if question.asked_at >= asked_since),
            key=attrgetter("asked_at", "start"),
        )

    def get_open_questions(self, now: float) -> list[QuestionRecord]:
        """Return the unanswered questions of the last seven days, in the order asked."""
        recent = self.get_questions(now - QUESTION_LIFETIME)
        return [question for question in recent if self.get_answer(question) is None]

    def get_answer(self, question: QuestionRecord) -> Correction | Override | None:
        """Return the correction or the `CAME` override that closed `question`, or None."""
        repository = self._repository
        if correction := find_answer(question, repository.log.corrections.values()):
            return correction
        interval = (question.start, question.end)
        for plan in repository.planned_visits.get_overlapping(*interval):
            if plan.result.override is OverrideType.CAME and is_covered(
                interval, plan.result.intervals
            ):
                return repository.overrides.get_effective(plan.id)
        return None

    def get_published_state(self, visit_id: str) -> PublishedState | None:
        """Return what was published of a visit, or None if it has had no event."""
        return self._repository.outbox.published.get(visit_id)

    def get_gaps(self, start: float, end: float) -> list[Interval]:
        """Return the processed intervals in which a visit could not have been detected."""
        return self._repository.coverage.get_gaps(start, end)

    def get_reportable_end(self, now: float) -> float:
        """Return the time up to which each minute is either processed or reported as a gap."""
        return (
            now
            if now - self.processed_until > MAX_PROCESSING_LAG
            else min(self.processed_until, now)
        )

    def get_unmonitored_intervals(self, start: float, end: float, now: float) -> list[Interval]:
        """Return the gaps, and the time up to `now` whose processing is overdue."""
        until = self.get_reportable_end(now)
        unprocessed = [(self.processed_until, until)] if self.processed_until < until else []
        return clip_intervals(
            merge_intervals(self.get_gaps(start, end) + unprocessed), start, min(end, until)
        )

    def get_excluded_intervals(self, start: float, end: float) -> list[Interval]:
        """Return the completed pauses and the erased ranges."""
        return clip_intervals(self._repository.coverage.excluded_intervals, start, end)

    def get_invalidated_intervals(self, start: float, end: float) -> list[Interval]:
        """Return the gaps whose data proved invalid after it was processed."""
        return clip_intervals(self._repository.coverage.invalidated_intervals, start, end)

    def get_coverage_levels(self, start: float, end: float) -> list[CoverageLevel]:
        """Return the coverage of rooms and doors, which is retained as long as the log."""
        return self._repository.coverage.get_levels(start, end)

    def get_probability_segments(self, start: float, end: float) -> list[ProbabilitySegment]:
        """Return the detector's probabilities of the last 35 days. The baselines have none."""
        return self._pipeline.probabilities.get_segments(start, min(end, self._visible_until))

    def get_absences(self, start: float, end: float) -> list[Interval]:
        """Return the completed absences, unclipped."""
        return self._repository.absences.get_overlapping(start, end)

    def compute_totals(
        self, start: float, now: float, counted_until: float, end: float = math.inf
    ) -> PeriodTotals:
        """Return the visit totals of a period. An ongoing visit counts up to `counted_until`."""
        return compute_totals(self._repository, start, now, counted_until, end)

    def count_days_since_visit(self, now: float, unplanned: bool = False) -> int | None:
        """Return the whole monitored days since the last visit, or the last `unplanned` one."""
        return count_days_since_visit(
            self._repository,
            now,
            lambda visit: not unplanned or bool(self.get_unplanned_interval(visit)),
        )

    def count_planned_since_unplanned_visit(self) -> int:
        """Return the number of planned visits that were kept since the last unplanned visit."""
        latest = next(filter(self.get_unplanned_interval, self.iter_visits_newest_first()), None)
        since = latest.end_or_inf if latest else -math.inf
        later = takewhile(lambda plan: plan.start >= since, self.iter_decided_newest_first())
        return sum(plan.result.outcome in KEPT_OUTCOMES for plan in later)

    def compute_trend(self, midnight: datetime) -> Trend:
        """Return the trend of unplanned visit time in the seven days before `midnight`."""
        return compute_trend(self._repository, midnight)

    def get_matched_planned_visit(self, visit: Visit) -> PlannedVisit | None:
        """Return the planned visit to which `visit` is matched, if any."""
        return self._repository.planned_visits.by_visit_id.get(visit.id)

    def is_late_match_candidate(self, visit: Visit) -> bool:
        """Return whether `visit` is ongoing and may still become a late match."""
        return visit.end is None and visit.id in self._repository.planned_visits.by_candidate_id

    def get_visit(self, visit_id: str) -> Visit | None:
        """Return the logged visit with `visit_id`."""
        return self._repository.log.find_visit(visit_id)

    def get_matched_visits(self, plan: PlannedVisit) -> list[Visit]:
        """Return the visits in the result of `plan` that are still in the log."""
        return list(filter(None, map(self.get_visit, plan.result.visit_ids)))

    def get_unplanned_interval(self, visit: Visit) -> Interval | None:
        """Return the part of `visit` that is not matched to a planned visit, if any."""
        return get_unplanned_interval(self._repository, visit)

    def has_user_times(self, visit: Visit) -> bool:
        """Return whether the user entered the start or the end of `visit`."""
        return self._repository.log.has_user_times(visit)

    def get_visit_corrections(self, visit_id: str) -> list[Correction]:
        """Return the corrections of a visit in creation order, including undone ones."""
        return self._repository.log.get_corrections(visit_id)

    def get_planned_visit(self, call_id: str) -> PlannedVisit | None:
        """Return the planned visit with the id `call_id`, if any."""
        return self._repository.planned_visits.by_id.get(call_id)

    def get_overrides(self, call_id: str) -> list[Override]:
        """Return the overrides of a planned visit in creation order, including undone ones."""
        return self._repository.overrides.get_history(call_id)

    def get_planned_visits(self, start: float, end: float) -> list[PlannedVisit]:
        """Return the planned visits, by their planned times."""
        nearby = self._repository.planned_visits.get_overlapping(start, end)
        return [
            plan
            for plan in nearby
            if plan.start < end and (start < plan.end or start == plan.start)
        ]

    def iter_decided_newest_first(self) -> Iterator[PlannedVisit]:
        """Yield the planned visits that have an outcome, in reverse order."""
        return (plan for plan in reversed(self._repository.planned_visits.all) if plan.is_decided)

    def get_result(self, plan: PlannedVisit) -> Result:
        """Return the result of the planned visit `plan`."""
        return plan.result

    @property
    def calendar_read_times(self) -> dict[str, float]:
        """Return, by calendar, the time up to which it has been read."""
        return dict(self._repository.planned_visits.read_until)

    @property
    def planned_visits_revision(self) -> int:
        """Return a counter that increases with every change of a planned visit."""
        return self._repository.planned_visits.revision

    def get_door_openings(self, start: float, end: float) -> list[float]:
        """Return the door opening times of the last 35 days."""
        return self._pipeline.timeline.get_openings(start, min(end, self._visible_until))

    def get_rings_without_visit(self, start: float, end: float) -> list[UnvisitedRing]:
        """Return the doorbell rings of the last 35 days that no visit followed."""
        end = min(end, self._visible_until)
        return find_rings_without_visit(
            self._repository.log, self._repository.coverage, self._pipeline.timeline, start, end
        )

    def get_room_activity(self, room_code: int, start: float, end: float) -> list[Interval]:
        """Return the intervals of the last 35 days in which a room had motion."""
        return self._pipeline.timeline.get_activity(room_code, start, min(end, self._visible_until))

    def get_unobserved_intervals(self, start: float, end: float) -> list[Interval]:
        """Return the intervals without sensor data, including all before the last 35 days."""
        return self._pipeline.timeline.get_gaps(start, end)

    @property
    def hourly_measures(self) -> list[HourMeasures]:
        """Return the retained hourly entropy and mobility values."""
        return self._pipeline.hours.history

    @property
    def latest_hourly_measures(self) -> HourMeasures | None:
        """Return the values of the last complete hour, or None while an erasure is pending."""
        return self._pipeline.hours.latest if self._visible_until == math.inf else None

    def get_resident_away_states(self) -> dict[str, Reading]:
        """Return, by source key, whether each resident is reported away, or None if unknown."""
        readings = self._pipeline.preprocessor.readings
        return {key: readings[key] for key in self._pipeline.layout.persons}

    @property
    def is_resuming(self) -> bool:
        """Whether the sensors returned from a restart or an outage in the unfinished frame."""
        return self._pipeline.preprocessor.is_resumed_by(self._pipeline.pending_changes)

    def get_source_health(self) -> dict[str, SourceHealth]:
        """Return the state of each source by key."""
        return {
            key: SourceHealth(source.state is not None, source.out_of_order, source.hold)
            for key, source in self._pipeline.preprocessor.sources.items()
        }

    @property
    def _visible_until(self) -> float:
        """Return the start of a pending erasure, after which no activity may be shown."""
        return self._repository.pending_erasure_start or math.inf
