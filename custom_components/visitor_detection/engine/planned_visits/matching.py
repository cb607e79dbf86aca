"""Assigns logged visits to planned visits. A logged visit matches at most one planned visit."""

from collections.abc import Callable
from dataclasses import dataclass

from ..intervals import sum_durations
from ..units import HOUR, MINUTE
from ..visits.coverage import Coverage
from ..visits.log import VisitLog
from ..visits.models import Visit, VisitSource
from .index import PlannedVisitIndex
from .models import LATE_MATCH_PERIOD, Classification, PlannedVisit
from .overrides import OverrideIndex, OverrideType
from .visitor_names import NameClassifier

_MAX_TOLERATED_GAP = 5 * MINUTE
_MAX_MERGE_GAP = 15 * MINUTE
"""The longest absence after which a visitor can return within the same planned visit."""
_MIN_LATE_MATCH_CONFIDENCE = 0.8


@dataclass(frozen=True, slots=True)
class VisitMatch:
    """The logged visits of one planned visit, in chronological order."""

    visits: tuple[Visit, ...] = ()
    is_late: bool = False
    """Whether the visit began after the match window."""
    candidate: Visit | None = None
    """An ongoing visit that may become a late match. Only set if `visits` is empty."""


@dataclass(frozen=True, slots=True)
class MatchContext:
    """The stored state against which planned visits are matched."""

    index: PlannedVisitIndex
    overrides: OverrideIndex
    log: VisitLog
    coverage: Coverage

    def get_end(self, visit: Visit) -> float:
        """Return the end of `visit`, or the end of the processed data if it is ongoing."""
        return max(visit.start, self.coverage.processed_until) if visit.end is None else visit.end

    def get_duration(self, visit: Visit) -> float:
        """Return the duration of `visit` so far, in seconds."""
        return self.get_end(visit) - visit.start

    def has_gap(self, start: float, end: float) -> bool:
        """Return whether too much data is missing in the range `start` to `end`."""
        return sum_durations(self.coverage.get_gaps(start, end)) > _MAX_TOLERATED_GAP

    def lacks_data(self, plan: PlannedVisit) -> bool:
        """Return whether the window of `plan` has a gap, or had one when it was evaluated."""
        had_gap = plan.evidence is not None and plan.evidence.has_gap
        return had_gap or self.has_gap(plan.window_start, plan.window_end)

    def is_somebody_else(self, plan: PlannedVisit, visit: Visit) -> bool:
        """Return whether `visit` has a name that is not a carer's."""
        return NameClassifier(self.index, self.overrides, self.log).is_somebody_else(plan, visit)

    def find_masking_visit(self, plan: PlannedVisit) -> Visit | None:
        """Return a visit that fills so much of the planned time that a carer would not show."""
        if plan.all_day:
            return None
        overlaps = {
            visit: min(plan.end, self.get_end(visit)) - max(plan.start, visit.start)
            for visit in self.log.get_visits(plan.start, plan.end)
            if not self.overrides.excludes(plan.id, visit.id)
            or self.get_duration(visit) > plan.max_duration
        }
        if overlaps and sum(overlaps.values()) >= min(plan.duration / 2, HOUR):
            return max(overlaps, key=overlaps.__getitem__)
        return None


def match_visits(context: MatchContext, plans: list[PlannedVisit]) -> dict[str, VisitMatch]:
    """Return the match of each of `plans` by id. Other planned visits keep their visits."""
    return _Matcher(context, plans).run()


class _Matcher:
    """Greedy assignment: overrides first, then the pairs of lowest cost."""

    def __init__(self, context: MatchContext, plans: list[PlannedVisit]) -> None:
        self._context = context
        self._plans = {plan.id: plan for plan in plans}
        self._matches: dict[str, VisitMatch] = {}
        self._matched_visit_ids: set[str] = set()

    def run(self) -> dict[str, VisitMatch]:
        """Return the match of each planned visit by id."""
        overrides = self._context.overrides
        expected = []
        for plan in self._plans.values():
            override = overrides.get_effective(plan.id)
            is_assignment = override is not None and override.kind is OverrideType.THIS_VISIT
            assigned_id = override.visit_id if override and is_assignment else None
            if assigned_id and (visit := self._context.log.find_visit(assigned_id)):
                self._assign(plan, [visit])
            elif not overrides.denies_attendance(plan.id) and (override or not plan.withdrawn):
                expected.append(plan)
        timed = [plan for plan in expected if not plan.all_day]
        self._assign_best_pairs(timed, self._get_arrivals)
        for plan in timed:
            self._merge_returns(plan)
        self._assign_best_pairs(timed, self._get_late_matches, is_late=True)
        self._assign_best_pairs([plan for plan in expected if plan.all_day], self._get_arrivals)
        for plan in timed:
            for visit in [] if plan.id in self._matches else self._get_late_arrivals(plan):
                if visit.end is None or visit.may_resume:
                    self._matches[plan.id] = VisitMatch(candidate=visit)
        return {call_id: self._matches.get(call_id, VisitMatch()) for call_id in self._plans}

    def _assign(self, plan: PlannedVisit, visits: list[Visit], is_late: bool = False) -> None:
        self._matches[plan.id] = VisitMatch(tuple(visits), is_late)
        self._matched_visit_ids.update(visit.id for visit in visits)

    def _assign_best_pairs(
        self,
        plans: list[PlannedVisit],
        get_visits: Callable[[PlannedVisit], list[Visit]],
        is_late: bool = False,
    ) -> None:
        unmatched = (plan for plan in plans if plan.id not in self._matches)
        pairs = [(plan, visit) for plan in unmatched for visit in get_visits(plan)]
        for plan, visit in sorted(pairs, key=lambda pair: self._compute_cost(*pair)):
            if plan.id not in self._matches and visit.id not in self._matched_visit_ids:
                self._assign(plan, [visit], is_late)

    def _compute_cost(self, plan: PlannedVisit, visit: Visit) -> tuple[bool, float]:
        if plan.all_day:
            return plan.is_short((visit.start, self._context.get_end(visit))), visit.start
        duration = plan.duration if visit.end is None else visit.end - visit.start
        return False, plan.compute_match_cost(visit.start, duration)

    def _get_available(self, plan: PlannedVisit, start: float, end: float) -> list[Visit]:
        """Return the unassigned visits that begin in the range and are not ruled out for `plan`."""
        context = self._context
        return [
            visit
            for visit in context.log.get_visits(start, end)
            if visit.start >= start
            and not self._is_assigned(visit)
            and not context.overrides.excludes(plan.id, visit.id)
            and not context.is_somebody_else(plan, visit)
        ]

    def _is_assigned(self, visit: Visit) -> bool:
        owner = self._context.index.by_visit_id.get(visit.id)
        return visit.id in self._matched_visit_ids or (
            owner is not None and owner.id not in self._plans
        )

    def _get_arrivals(self, plan: PlannedVisit) -> list[Visit]:
        """Return the visits in the match window, except those after a clear door interval."""
        visits = self._get_available(plan, plan.window_start, plan.window_end)
        evidence = plan.evidence
        if (
            evidence is None
            or evidence.classification is not Classification.KEPT
            or evidence.door_interval is None
            or evidence.relies_on_log
        ):
            return visits
        start, end = evidence.door_interval
        if start < plan.window_start or not any(v.start >= end for v in visits):
            return visits
        return [v for v in visits if v.source is not VisitSource.DETECTED or v.start < end]

    def _merge_returns(self, plan: PlannedVisit) -> None:
        """Add adjacent visits to the match while that brings it closer to the planned duration."""
        if (match := self._matches.get(plan.id)) is None:
            return
        visits = list(match.visits)

        def compute_error(first: Visit, last: Visit) -> float:
            return abs(self._context.get_end(last) - first.start - plan.expected_duration)

        others = self._get_arrivals(plan)
        for visit in others:
            if 0 <= visit.start - visits[-1].end_or_inf <= _MAX_MERGE_GAP and compute_error(
                visits[0], visit
            ) < compute_error(visits[0], visits[-1]):
                visits.append(visit)
        for visit in reversed(others):
            if 0 <= visits[0].start - visit.end_or_inf <= _MAX_MERGE_GAP and compute_error(
                visit, visits[-1]
            ) < compute_error(visits[0], visits[-1]):
                visits.insert(0, visit)
        self._assign(plan, visits)

    def _get_late_matches(self, plan: PlannedVisit) -> list[Visit]:
        return [
            visit
            for visit in self._get_late_arrivals(plan)
            if visit.end is not None
            and (
                visit.source is not VisitSource.DETECTED
                or (visit.confidence or 1) >= _MIN_LATE_MATCH_CONFIDENCE
            )
            and not plan.is_short((visit.start, visit.end))
        ]

    def _get_late_arrivals(self, plan: PlannedVisit) -> list[Visit]:
        """Return the visits after the match window for which `plan` is the latest missed one."""
        context = self._context
        evidence = plan.evidence
        is_evaluated = evidence is not None and evidence.time >= plan.window_end
        if evidence and is_evaluated and evidence.classification is not Classification.MISSED:
            return []
        visits = self._get_available(plan, plan.window_end, plan.window_end + LATE_MATCH_PERIOD)
        if not visits or context.lacks_data(plan):
            return []
        if context.find_masking_visit(plan):
            return []
        return [
            visit
            for visit in visits
            if context.get_duration(visit) <= plan.max_duration
            and not any(
                plan.start < later.start
                and later.window_end <= visit.start
                and self._is_unmet(later)
                for later in context.index.get_overlapping(plan.window_end, visit.start + 1)
            )
        ]

    def _is_unmet(self, plan: PlannedVisit) -> bool:
        """Return whether the timed visit `plan` is expected and has no match in its window."""
        if plan.all_day or plan.withdrawn or self._context.overrides.denies_attendance(plan.id):
            return False
        if plan.id in self._plans:
            return plan.id not in self._matches or self._matches[plan.id].is_late
        return not plan.result.intervals or plan.result.is_late_match
