"""Computes the result of a planned visit from its sensor evidence, its match and user input."""

from dataclasses import replace

from ..intervals import clip_intervals
from ..units import MINUTE, Interval
from ..visits.models import Visit, VisitSource
from ..visits.reconciliation import DOOR_MARGIN
from .matching import MatchContext, VisitMatch
from .models import (
    KEPT_OUTCOMES,
    NO_EVIDENCE,
    Classification,
    Outcome,
    PlannedVisit,
    Result,
    UncertaintyReason,
)
from .overrides import OverrideType

_EDGE_MARGIN = 4 * MINUTE
"""A door event this close to the start or end of a visit belongs to that start or end."""
_MAX_STEP_OUTSIDE = 5 * MINUTE


def compute_result(context: MatchContext, plan: PlannedVisit, match: VisitMatch) -> Result:
    """Return the result that `plan` would have if it were decided now."""
    overrides = context.overrides
    override = overrides.get_effective_type(plan.id)
    if override is OverrideType.DID_NOT_COME:
        result = Result(Outcome.NOT_SEEN, by_hand=True)
    elif override is OverrideType.CANCELLED or (plan.withdrawn and override is None):
        result = Result(Outcome.CANCELLED, by_hand=override is not None)
    elif match.visits:
        result = _compute_matched_result(context, plan, match)
    else:
        result = _compute_unmatched_result(context, plan)
    if override is OverrideType.CAME and result.outcome not in KEPT_OUTCOMES:
        result = _confirm_attendance(context, plan, result)
    active = overrides.get_active(plan.id)
    return replace(
        result,
        candidate_visit_id=match.candidate.id if match.candidate else None,
        override=active[-1].kind if active else None,
    )


def _compute_matched_result(context: MatchContext, plan: PlannedVisit, match: VisitMatch) -> Result:
    """Return the result for a match. Neither late nor short is claimed across missing data."""
    evidence = plan.evidence or NO_EVIDENCE
    first_visit = match.visits[0]
    result = _measure_visits(context, plan, match)
    is_assigned = context.overrides.get_assigned_call_id(first_visit.id) == plan.id
    is_confirmed = all(visit.source is not VisitSource.DETECTED for visit in match.visits)
    is_clear_in_log = not evidence.has_door or any(visit.door_confirmed for visit in match.visits)
    is_supported = (
        evidence.classification is Classification.KEPT
        or (evidence.relies_on_log and is_clear_in_log)
        or match.is_late
    )
    has_gap = context.lacks_data(plan)
    outcome = _classify_times(plan, result.get_intervals(context.coverage.processed_until))
    if not (is_supported or is_assigned or is_confirmed):
        if has_gap:
            return replace(result, outcome=Outcome.NO_DATA)
        reason = (
            UncertaintyReason.COMPANY_ALREADY_THERE
            if result.stayed_on
            else UncertaintyReason.WEAK_EVIDENCE
        )
        return replace(result, outcome=Outcome.UNSURE, reason=reason)
    if outcome is Outcome.SHORT and not is_confirmed:
        if has_gap:
            return replace(result, outcome=Outcome.NO_DATA)
        if result.estimated and not first_visit.door_confirmed:
            return replace(result, outcome=Outcome.UNSURE, reason=UncertaintyReason.LENGTH_UNKNOWN)
    is_arrival_certain = (
        is_assigned or is_confirmed or not context.has_gap(plan.window_start, first_visit.start)
    )
    if outcome is Outcome.LATE and not is_arrival_certain:
        outcome = Outcome.SEEN
    return replace(result, outcome=outcome, by_hand=result.entered or is_assigned)


def _measure_visits(context: MatchContext, plan: PlannedVisit, match: VisitMatch) -> Result:
    """Return a result without an outcome that holds the part of `match` that counts for `plan`."""
    visits = match.visits
    entered = any(map(context.log.has_user_times, visits))
    door_times = plan.evidence.door_times if plan.evidence else ()
    inner_times = [] if plan.all_day else _get_inner_door_times(visits[0], door_times)
    departure = _find_early_departure(context, plan, visits, inner_times)
    if departure is None:
        intervals = tuple((visit.start, visit.end) for visit in visits if visit.end is not None)
    else:
        intervals = ((visits[0].start, departure),)
    result = Result(
        visit_ids=tuple(visit.id for visit in visits),
        intervals=intervals,
        ongoing_since=visits[-1].start if visits[-1].end is None and departure is None else None,
        is_late_match=match.is_late,
        stayed_on=departure is not None,
        entered=entered,
    )
    if entered:
        return result
    end = result.times[1] or visits[-1].end_or_inf
    return replace(
        result,
        estimated=not all(
            any(abs(time - edge) <= DOOR_MARGIN for time in door_times)
            for edge in result.times
            if edge is not None
        ),
        door_between=tuple(time for time in _drop_round_trips(inner_times) if time < end),
    )


def _find_early_departure(
    context: MatchContext, plan: PlannedVisit, visits: tuple[Visit, ...], door_times: list[float]
) -> float | None:
    """Return when the carer left, if the visit went on for too long to be the carer alone."""
    arrival = visits[0].start
    end = context.get_end(visits[0])
    if len(visits) > 1:
        return None
    if plan.all_day and arrival < plan.end:
        return plan.end if end > plan.end else None
    if end > arrival + plan.max_duration and (time := plan.find_departure(arrival, door_times)):
        return time
    return arrival + plan.expected_duration if end > arrival + plan.overrun_limit else None


def _get_inner_door_times(visit: Visit, door_times: tuple[float, ...]) -> list[float]:
    start = visit.start + _EDGE_MARGIN
    return [time for time in door_times if start <= time < visit.end_or_inf - _EDGE_MARGIN]


def _drop_round_trips(door_times: list[float]) -> list[float]:
    """Return `door_times` without the pairs at which somebody stepped outside and came back."""
    unpaired: list[float] = []
    for time in door_times:
        if unpaired and time - unpaired[-1] <= _MAX_STEP_OUTSIDE:
            unpaired.pop()
        else:
            unpaired.append(time)
    return unpaired


def _classify_times(plan: PlannedVisit, intervals: list[Interval]) -> Outcome:
    """Return `SHORT`, `LATE` or `SEEN`, in this order of precedence, by the displayed minutes."""
    if plan.is_short(*intervals):
        return Outcome.SHORT
    is_late = plan.get_minutes_late(intervals[0][0]) * MINUTE > plan.grace_period
    return Outcome.LATE if is_late else Outcome.SEEN


def _compute_unmatched_result(context: MatchContext, plan: PlannedVisit) -> Result:
    """Return the result of a planned visit that no logged visit matches."""
    evidence = plan.evidence or NO_EVIDENCE
    has_gap = context.lacks_data(plan)
    interval = _get_free_door_interval(context, plan)
    is_supported = evidence.classification is Classification.KEPT and not (
        evidence.relies_on_log or evidence.nobody_home
    )
    if interval and is_supported and interval[0] >= plan.window_start:
        outcome = _classify_times(plan, [interval])
        if outcome is Outcome.SEEN or not has_gap:
            return Result(outcome, intervals=(interval,), by_door=True)
    if has_gap:
        return Result(Outcome.NO_DATA)
    if unsure := _explain_by_other_visit(context, plan):
        return unsure
    # A user who removed the visit that the evidence rests on has overruled the evidence too.
    removed = context.log.get_overruled_intervals(plan.window_start, plan.window_end)
    is_overruled = any(start >= plan.window_start for start, _ in removed) or any(
        override.kind is OverrideType.NOT_THIS_VISIT
        for override in context.overrides.get_active(plan.id)
    )
    reason = evidence.reason
    if evidence.classification is Classification.MISSED or (
        is_overruled and reason is UncertaintyReason.WEAK_EVIDENCE and interval is None
    ):
        return Result(Outcome.NOT_SEEN, by_hand=is_overruled)
    return Result(Outcome.UNSURE, reason)


def _get_free_door_interval(context: MatchContext, plan: PlannedVisit) -> Interval | None:
    """Return the door interval of `plan`, unless a logged or a removed visit explains it."""
    interval = plan.evidence.door_interval if plan.evidence else None
    if interval is None:
        return None
    start, end = interval
    log = context.log
    is_explained = any(
        min(end, visit.end_or_inf) - max(start, visit.start) > min(DOOR_MARGIN, (end - start) / 2)
        for visit in log.get_visits(start, end)
    )
    return (
        None
        if is_explained or clip_intervals(log.get_overruled_intervals(start, end), start, end)
        else interval
    )


def _explain_by_other_visit(context: MatchContext, plan: PlannedVisit) -> Result | None:
    """Return an `UNSURE` result if an unmatched visit may have hidden or included the carer."""
    visits = [
        visit
        for visit in context.log.get_visits(plan.window_start, plan.window_end)
        if not context.overrides.excludes(plan.id, visit.id)
    ]
    for visit in visits:
        if visit.start >= plan.window_start and context.is_somebody_else(plan, visit):
            return Result(Outcome.UNSURE, UncertaintyReason.SOMEBODY_ELSE, other_visit_id=visit.id)
    other = context.find_masking_visit(plan)
    if (
        other is None
        and visits
        and (plan.evidence or NO_EVIDENCE).reason is UncertaintyReason.WEAK_EVIDENCE
    ):
        other = visits[0]
    return (
        Result(Outcome.UNSURE, UncertaintyReason.COMPANY_ALREADY_THERE, other_visit_id=other.id)
        if other
        else None
    )


def _confirm_attendance(context: MatchContext, plan: PlannedVisit, result: Result) -> Result:
    """Return `result` as `SEEN` by hand, with its visit or else with the door interval."""
    result = replace(result, outcome=Outcome.SEEN, reason=None, by_hand=True, other_visit_id=None)
    if not result.visit_ids and (interval := _get_free_door_interval(context, plan)):
        return replace(result, intervals=(interval,), by_door=True)
    return result
