"""Stores the result of each planned visit when it is due, and publishes its events.

A decided result is a stored fact. It is recomputed in three cases only:

- A user's correction or override concerns it.
- Sensor data about the recent past arrives, for the same model that produced its evidence.
- It is `NO_DATA` from the first training period, which has now been evaluated.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
import math

from .detectors import Method
from .events import PlannedVisitEventType, VisitRole, have_times_changed
from .pipeline import Pipeline
from .planned_visits.evidence import SensorHistory, compute_evidence
from .planned_visits.index import PlannedVisitIndex
from .planned_visits.likelihood import MODEL_VERSION
from .planned_visits.matching import MatchContext, VisitMatch, match_visits
from .planned_visits.models import (
    KEPT_OUTCOMES,
    LATE_MATCH_PERIOD,
    Classification,
    Outcome,
    PlannedVisit,
    Progress,
    Result,
    SensorEvidence,
    UncertaintyReason,
)
from .planned_visits.outcomes import compute_result
from .planned_visits.overrides import OverrideType
from .planned_visits.visitor_names import NAME_HISTORY
from .preprocessing.faults import FaultKind
from .units import DAY, HOUR, MINUTE
from .visits.models import Visit

_DETECTION_DELAYS = {Method.AUTO: 10 * MINUTE, Method.SVM: 20 * MINUTE}
"""The seconds that each method needs to log a visit."""
_HOURLY_DETECTION_DELAY = HOUR + 5 * MINUTE
_DECISION_TIMEOUT = 25 * MINUTE
"""The longest wait after the match window for a visit to end or for weak evidence to grow."""
_MIN_OVERDUE_DELAY = 10 * MINUTE
_REVISION_PERIOD = 20 * HOUR
"""How long after the match window the sensors can revise a result, as they can a visit."""
_DOOR_CHECK_PERIOD = 4 * DAY
"""How long a door sensor that stays silent can still turn `NOT_SEEN` into `UNSURE`."""
_RECHECK_DELAYS = (HOUR, 4 * HOUR, DAY, 2 * DAY, 3 * DAY)
_MAX_EVENT_AGE = DAY
_DECISIVE_OVERRIDES = (OverrideType.CAME, OverrideType.DID_NOT_COME, OverrideType.CANCELLED)


def get_visit_role(index: PlannedVisitIndex, visit: Visit) -> VisitRole:
    """Return what `visit` counts as."""
    if (plan := index.by_visit_id.get(visit.id)) is not None:
        return VisitRole.PLANNED_THEN_UNPLANNED if plan.other_company_since else VisitRole.PLANNED
    is_candidate = visit.id in index.by_candidate_id
    return VisitRole.LATE_MATCH_CANDIDATE if is_candidate else VisitRole.UNPLANNED


class OutcomeTracker:
    """The state machine of the planned visits.

    `review` may be called at any interval. It withholds `overdue` and first outcomes until
    `decide` is called, so that the calendar can be read once more before they are published.
    """

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._repository = pipeline.repository
        self._index = pipeline.repository.planned_visits
        self._delay = _DETECTION_DELAYS.get(pipeline.settings.method, _HOURLY_DETECTION_DELAY)
        self._review_times: dict[str, float] = {}
        """For each planned visit that is not final, the time of its next review."""
        self._due_ids: set[str] = set()
        """The planned visits that have an event waiting for `decide`."""
        self._is_started = False

    def get_next_deadline(self) -> float:
        """Return the time before which `review` has no effect, unless the log changes."""
        if self._index.dirty_range or self._due_ids:
            return 0.0
        return min(self._review_times.values(), default=math.inf)

    def get_due_sources(self) -> set[str]:
        """Return the sources to read before calling `decide`."""
        return {plan.source for plan in self._get_plans(self._due_ids)}

    def review(self, now: float) -> None:
        """Update the planned visits that have new sensor data or have reached a deadline."""
        index = self._index
        time = self._get_data_time(now)
        call_ids = {call_id for call_id, due in self._review_times.items() if due <= time}
        for call_id in call_ids:
            del self._review_times[call_id]
        if not self._is_started:
            self._is_started = True
            call_ids.update(index.pending)
            index.mark_dirty(time - _DOOR_CHECK_PERIOD, math.inf)
        is_dirty = index.dirty_range is not None
        plans = self._get_plans(call_ids) + self._take_dirty_plans()
        if plans:
            self._update(
                [p for p in self._add_neighbours(plans) if self._follows_log(p, time)], now
            )
        if plans or is_dirty:
            self._assign_roles(now - _MAX_EVENT_AGE, now)
        elif self._repository.log.ongoing:
            self._assign_roles(now, now)

    def decide(self, source: str, now: float) -> None:
        """Publish the events that waited for a reading of `source`."""
        due = [plan for plan in self._get_plans(self._due_ids) if plan.source == source]
        if due:
            pending = [plan for plan in self._add_neighbours(due) if not plan.is_decided]
            self._update(pending, now, read_source=source)
            self._assign_roles(now - _MAX_EVENT_AGE, now)

    @contextmanager
    def track_corrections(self, now: float) -> Iterator[None]:
        """Recompute, on exit, the results that user input within the block concerns."""
        index = self._index
        sensor_range = index.dirty_range
        index.dirty_range = None
        try:
            yield
        finally:
            if plans := self._take_dirty_plans(include_later_names=True):
                self._update(self._add_neighbours(plans), now)
            self._assign_roles(now - _MAX_EVENT_AGE, now)
            if sensor_range is not None:
                index.mark_dirty(*sensor_range)

    def _get_data_time(self, now: float) -> float:
        return min(now, self._repository.coverage.processed_until)

    def _get_plans(self, call_ids: set[str]) -> list[PlannedVisit]:
        return [self._index.by_id[id_] for id_ in sorted(call_ids & self._index.by_id.keys())]

    def _take_dirty_plans(self, include_later_names: bool = False) -> list[PlannedVisit]:
        """Return the planned visits that `dirty_range` concerns, and clear it."""
        index = self._index
        if index.dirty_range is None:
            return []
        start, end = index.dirty_range
        index.dirty_range = None
        plans = [
            plan
            for plan in index.get_overlapping(start - LATE_MATCH_PERIOD, end)
            if plan.window_end > start or not plan.result.intervals
        ]
        log = self._repository.log
        visits = log.get_visits(start, end) + log.get_restorable_visits(start, end)
        plans += filter(None, (index.by_visit_id.get(visit.id) for visit in visits))
        plans += (
            plan
            for plan in index.get_overlapping(start - DAY, end + DAY)
            if any(first <= end and start <= last for first, last in plan.result.intervals)
        )
        if include_later_names:
            # Input about one visit can show that a name on later visits is a carer's.
            later = index.get_overlapping(end, end + NAME_HISTORY)
            plans += (
                plan for plan in later if plan.result.reason is UncertaintyReason.SOMEBODY_ELSE
            )
        return plans

    def _add_neighbours(self, plans: list[PlannedVisit]) -> list[PlannedVisit]:
        """Return `plans` and those that could take over their visits, in chronological order."""
        result = {plan.id: plan for plan in plans}
        for plan in plans:
            if (start := plan.result.times[0]) is not None:
                result.update(
                    (other.id, other) for other in self._index.get_overlapping(start, start + 1)
                )
        return sorted(result.values(), key=lambda plan: (plan.start, plan.id))

    def _is_revisable(self, plan: PlannedVisit, time: float) -> bool:
        """Return whether the sensor evidence of `plan` may be evaluated (again)."""
        evidence = plan.evidence
        if not plan.is_decided:
            return True
        is_filled = plan.result.outcome is Outcome.NO_DATA and not self._has_gap(plan)
        if is_filled and plan.delivery.during_training:
            return True
        is_missed = plan.result.outcome is Outcome.NOT_SEEN
        period = _DOOR_CHECK_PERIOD if is_missed else _REVISION_PERIOD
        if time > plan.window_end + period or self._pipeline.is_training:
            return False
        if evidence is None or (plan.result.by_hand and evidence.time < plan.window_end):
            # An override decided it before its time was over.
            return True
        # The watermark rises whenever the model is rebuilt or its settings change.
        is_same_model = evidence.time > self._repository.detections.finalized_until
        return (is_same_model or is_filled) and evidence.model_version == MODEL_VERSION

    def _follows_log(self, plan: PlannedVisit, time: float) -> bool:
        """Return whether the detector's changes to the log may change the result of `plan`."""
        result = plan.result
        if self._is_revisable(plan, time) or result.ongoing_since or result.candidate_visit_id:
            return True
        # A late arrival is new data, even if the model has been rebuilt since the decision.
        since = max(plan.window_end, self._repository.detections.finalized_until)
        until = plan.window_end + LATE_MATCH_PERIOD
        return (
            result.outcome is Outcome.NOT_SEEN
            and time < until + _MAX_EVENT_AGE
            and any(since <= v.start < until for v in self._repository.log.get_visits(since, until))
        )

    def _get_context(self) -> MatchContext:
        repository = self._repository
        return MatchContext(self._index, repository.overrides, repository.log, repository.coverage)

    def _has_gap(self, plan: PlannedVisit) -> bool:
        return self._get_context().has_gap(plan.window_start, plan.window_end)

    def _update(
        self, plans: list[PlannedVisit], now: float, read_source: str | None = None
    ) -> None:
        """Match `plans`, evaluate their evidence where due, and store their results."""
        context = self._get_context()
        time = self._get_data_time(now)
        matches = match_visits(context, plans)
        evaluated = [self._refresh_evidence(plan, matches[plan.id], time) for plan in plans]
        if evaluated != plans:
            matches = match_visits(context, evaluated)
        for plan in evaluated:
            match = matches[plan.id]
            result = compute_result(context, plan, match)
            self._due_ids.discard(plan.id)
            if plan.is_decided:
                self._revise_result(plan, match, result, now)
            else:
                self._advance(plan, match, result, now, read_source)
            self._schedule_review(self._index.by_id[plan.id], match, time)

    def _get_evaluation_times(self, plan: PlannedVisit, match: VisitMatch) -> list[float]:
        """Return the times at which the sensor evidence of `plan` is evaluated."""
        times = [plan.window_end + self._delay]
        visits = match.visits
        if not plan.is_decided or plan.result.outcome not in KEPT_OUTCOMES:
            times.append(plan.window_end + _DECISION_TIMEOUT)
        elif not plan.result.by_hand and plan.result.visit_ids == tuple(v.id for v in visits):
            times.clear()
        if visits:
            arrival = visits[0].start
            limits = (plan.max_duration, plan.overrun_limit)
            times += (
                arrival + limit + MINUTE
                for limit in limits
                if arrival + limit < visits[-1].end_or_inf
            )
            times.append(visits[-1].end_or_inf + self._delay)
        elif not (plan.is_published or plan.all_day):
            times.append(_get_overdue_time(plan))
        if plan.result.outcome is Outcome.NOT_SEEN:
            times += (plan.window_end + delay for delay in _RECHECK_DELAYS)
        return times

    def _refresh_evidence(self, plan: PlannedVisit, match: VisitMatch, time: float) -> PlannedVisit:
        """Return `plan`, with new evidence if an evaluation is due or its match has changed."""
        if time <= plan.window_start or not self._is_revisable(plan, time):
            return plan
        previous = plan.evidence
        evaluated_until = previous.time if previous else -math.inf
        result = plan.result
        is_outdated = any(
            evaluated_until < due <= time for due in self._get_evaluation_times(plan, match)
        ) or (
            plan.is_decided
            and (
                (previous is not None and previous.has_gap != self._has_gap(plan))
                or any(visit.id not in result.visit_ids for visit in match.visits)
            )
        )
        if not is_outdated:
            return plan
        pipeline = self._pipeline
        is_missed = result.outcome is Outcome.NOT_SEEN
        if previous and is_missed and time > plan.window_end + _REVISION_PERIOD:
            return self._index.put(replace(plan, evidence=self._check_door(plan, previous, time)))
        history = SensorHistory(
            pipeline.layout,
            None if pipeline.is_training else pipeline.detector,
            pipeline.timeline,
            pipeline.probabilities,
            self._repository.coverage,
            self._repository.absences,
        )
        until = min(
            time, max([plan.window_end, *(visit.end_or_inf for visit in match.visits)]) + HOUR
        )
        evidence = compute_evidence(history, self._index, plan, time, until)
        evidence = replace(evidence, has_gap=self._has_gap(plan))
        return self._index.put(replace(plan, evidence=evidence))

    def _check_door(
        self, plan: PlannedVisit, evidence: SensorEvidence, time: float
    ) -> SensorEvidence:
        """Return `evidence`, made uncertain if the door sensor has turned out to be dead."""
        pipeline = self._pipeline
        evidence = replace(evidence, time=time)
        is_dead = not pipeline.timeline.get_openings(plan.window_end, time) and any(
            fault.kind is FaultKind.SILENT and fault.source in pipeline.layout.doors
            for fault in pipeline.preprocessor.get_faults(time)
        )
        if not is_dead:
            return evidence
        return replace(
            evidence,
            classification=Classification.UNCERTAIN,
            reason=UncertaintyReason.DOOR_NOT_MONITORED,
            probability=None,
            door_opened=evidence.door_opened or None,
        )

    def _schedule_review(self, plan: PlannedVisit, match: VisitMatch, time: float) -> None:
        times = self._get_evaluation_times(plan, match)
        if (visit := match.candidate) is not None:
            times.append(visit.start + plan.max_duration + MINUTE)
        if plan.delivery.published_start is not None:
            times += map(self._repository.outbox.get_stable_time, match.visits)
        if not plan.is_decided:
            times.append(plan.start)
        if match.visits and not self._is_over(match, time):
            times.append(match.visits[0].start + plan.min_duration + MINUTE)
        next_time = min((due for due in times if due > time), default=math.inf)
        if next_time < math.inf:
            self._review_times[plan.id] = next_time
        else:
            self._review_times.pop(plan.id, None)

    def _is_over(self, match: VisitMatch, time: float) -> bool:
        """Return whether the matched visits ended long enough ago for their end to be reliable."""
        last = match.visits[-1]
        return not last.may_resume and time >= last.end_or_inf + self._delay

    def _is_decided_by_input(self, plan: PlannedVisit) -> bool:
        """Return whether an override or the calendar decides `plan` without sensor data."""
        override = self._repository.overrides.get_effective_type(plan.id)
        return plan.withdrawn if override is None else override in _DECISIVE_OVERRIDES

    def _is_due(self, plan: PlannedVisit, match: VisitMatch, result: Result, time: float) -> bool:
        """Return whether waiting is unlikely to change `result`."""
        if self._is_decided_by_input(plan):
            return True
        if match.candidate is not None:
            return False
        is_closed = time >= plan.window_end + self._delay
        is_timed_out = is_closed and time >= plan.window_end + _DECISION_TIMEOUT
        is_over = not match.visits or self._is_over(match, time)
        if not match.visits or result.outcome not in KEPT_OUTCOMES:
            # Whoever opened the door after the window may be the carer, and is not logged yet.
            door_times = plan.evidence.door_times if plan.evidence else ()
            is_recent = any(door_time >= plan.window_end for door_time in door_times)
            is_weak = is_recent or result.reason is UncertaintyReason.WEAK_EVIDENCE
            has_waited = is_timed_out if is_weak and not plan.is_decided else is_closed
            return has_waited and (is_over or result.stayed_on)
        if result.outcome is Outcome.SHORT:
            # A short visit that ended before the planned start may have been somebody else.
            ended_early = plan.all_day or match.visits[-1].end_or_inf < plan.start
            return is_over and (is_closed or not ended_early)
        return is_over or is_timed_out or result.stayed_on

    def _advance(
        self,
        plan: PlannedVisit,
        match: VisitMatch,
        result: Result,
        now: float,
        read_source: str | None,
    ) -> None:
        """Store the progress of the undecided `plan`, and publish its next event if it has one."""
        time = self._get_data_time(now)
        is_due = self._is_due(plan, match, result, time)
        pending = replace(plan, result=_make_pending(result))
        event_type = None if is_due else self._get_interim_event(plan, match, result, time)
        must_read_source = (
            plan.source != read_source
            and plan.source in self._index.read_until
            and not self._is_decided_by_input(plan)
        )
        if (is_due or event_type is PlannedVisitEventType.OVERDUE) and must_read_source:
            self._due_ids.add(plan.id)
            self._index.put(pending)
        elif is_due:
            self._publish_decision(replace(plan, result=result), now)
        elif event_type is None:
            self._index.put(pending)
        else:
            self._publish(event_type, pending, now, Outcome.PENDING)

    def _get_interim_event(
        self, plan: PlannedVisit, match: VisitMatch, result: Result, time: float
    ) -> PlannedVisitEventType | None:
        """Return the event to publish for `plan` before its outcome is due."""
        if plan.delivery.progress is Progress.OVERDUE:
            if match.visits or match.candidate:
                return PlannedVisitEventType.ARRIVED
            # The calendar has moved it into the future.
            return PlannedVisitEventType.CHANGED if time < plan.start else None
        is_overdue = (
            not (plan.is_published or plan.all_day)
            and _get_overdue_time(plan) <= time < plan.window_end
            and result.outcome is Outcome.NOT_SEEN
            and plan.evidence is not None
            and not plan.evidence.door_opened
        )
        return PlannedVisitEventType.OVERDUE if is_overdue else None

    def _publish_decision(self, plan: PlannedVisit, now: float) -> None:
        """Publish the outcome that `plan` has just received."""
        delivery = plan.delivery
        outcome = plan.result.outcome
        if delivery.first_outcome is not None:
            self._publish(PlannedVisitEventType.CHANGED, plan, now, Outcome.PENDING)
            return
        predates_source = plan.window_end <= self._index.configured_since.get(plan.source, 0.0)
        is_stale = predates_source or now - plan.window_end >= _MAX_EVENT_AGE
        is_first_training = (
            self._pipeline.is_training and not self._repository.coverage.monitored_until
        )
        delivery = replace(
            delivery,
            first_outcome=outcome,
            first_outcome_time=now,
            silent=is_stale and not plan.is_published,
            during_training=is_first_training and outcome is Outcome.NO_DATA,
        )
        self._publish(outcome, replace(plan, delivery=delivery), now)

    def _revise_result(
        self, plan: PlannedVisit, match: VisitMatch, result: Result, now: float
    ) -> None:
        """Replace the stored result of the decided `plan` by `result`, if that is due."""
        time = self._get_data_time(now)
        previous = plan.result
        is_same_outcome = result.outcome is previous.outcome
        if self._is_due(plan, match, result, time) or (match.visits and is_same_outcome):
            revised = replace(plan, result=result)
            overrides = {previous.override, result.override}
            if not is_same_outcome or len(overrides - {None}) > 1:
                self._publish(PlannedVisitEventType.CHANGED, revised, now, previous.outcome)
            elif self._has_update(revised, match, now):
                self._publish(PlannedVisitEventType.UPDATED, revised, now)
            else:
                self._index.put(revised)
        elif time < plan.window_end and not (match.visits and previous.visit_ids):
            reopened = replace(plan, result=_make_pending(result))
            self._publish(PlannedVisitEventType.CHANGED, reopened, now, previous.outcome)
        elif not previous.visit_ids:
            self._await_visit(plan, match, result, now)

    def _await_visit(
        self, plan: PlannedVisit, match: VisitMatch, result: Result, now: float
    ) -> None:
        """Keep the outcome of `plan` while a visit that may change it is still under way."""
        visit = next(iter(match.visits), match.candidate)
        stored = replace(plan.result, candidate_visit_id=visit.id if visit else None)
        if stored.by_hand and not result.by_hand and match.candidate:
            stored = result
        waiting = replace(plan, result=stored)
        is_missed = stored.outcome is Outcome.NOT_SEEN
        if stored.outcome is not plan.result.outcome:
            self._publish(PlannedVisitEventType.CHANGED, waiting, now, plan.result.outcome)
        elif visit and is_missed and plan.delivery.progress is not Progress.ARRIVED:
            self._publish(PlannedVisitEventType.ARRIVED, waiting, now)
        else:
            self._index.put(waiting)

    def _has_update(self, plan: PlannedVisit, match: VisitMatch, now: float) -> bool:
        """Return whether the latest event of `plan` is outdated although its outcome holds."""
        delivery = plan.delivery
        result = plan.result
        if delivery.progress is Progress.ARRIVED:
            # The late arrival was not this planned visit.
            return result.candidate_visit_id is None
        if delivery.published_start is None or now > plan.window_end + _MAX_EVENT_AGE:
            return False
        get_stable_time = self._repository.outbox.get_stable_time
        is_stable = not match.visits or (
            (result.stayed_on or self._is_over(match, self._get_data_time(now)))
            and now >= max(map(get_stable_time, match.visits))
        )
        published = (delivery.published_start, delivery.published_end)
        return (
            result.outcome in KEPT_OUTCOMES
            and is_stable
            and have_times_changed(published, result.times)
        )

    def _publish(
        self,
        event_type: PlannedVisitEventType | Outcome,
        plan: PlannedVisit,
        now: float,
        previous: Outcome | None = None,
    ) -> None:
        """Store `plan`, and queue an event with a copy of it unless its events are suppressed."""
        delivery = plan.delivery
        start, end = plan.result.times
        progress = Progress.DECIDED if plan.is_decided else Progress.SCHEDULED
        if event_type in (PlannedVisitEventType.OVERDUE, PlannedVisitEventType.ARRIVED):
            progress = Progress(event_type)
        delivery = replace(
            delivery,
            was_overdue=delivery.was_overdue or event_type is PlannedVisitEventType.OVERDUE,
        )
        # The event keeps the previous progress, which tells whether it follows an arrival.
        event_plan = replace(plan, delivery=delivery)
        delivery = replace(delivery, progress=progress, published_start=start, published_end=end)
        self._index.put(replace(plan, delivery=delivery))
        # The first training period is decided retroactively all at once, which is not worth events.
        is_training_result = (
            delivery.during_training
            and event_type in (PlannedVisitEventType.CHANGED, PlannedVisitEventType.UPDATED)
            and not (plan.result.by_hand or self._repository.overrides.get_history(plan.id))
        )
        if not (delivery.silent or is_training_result):
            previous = previous if event_type is PlannedVisitEventType.CHANGED else None
            self._repository.outbox.queue_planned_visit_event(event_type, now, event_plan, previous)

    def _assign_roles(self, since: float, now: float) -> None:
        """Publish the role changes of the visits that lasted beyond `since`."""
        if self._index.all or self._index.read_until:
            for visit in self._repository.log.get_visits(since, math.inf):
                self._repository.outbox.assign_role(visit, get_visit_role(self._index, visit), now)


def _get_overdue_time(plan: PlannedVisit) -> float:
    return plan.start + max(plan.grace_period, _MIN_OVERDUE_DELAY)


def _make_pending(result: Result) -> Result:
    """Return `result` without its outcome, keeping only a logged visit."""
    if not result.visit_ids:
        return Result(candidate_visit_id=result.candidate_visit_id, override=result.override)
    return replace(result, outcome=Outcome.PENDING, reason=None, by_hand=False)
