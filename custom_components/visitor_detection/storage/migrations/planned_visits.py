"""Migration of the planned visits from format 2 to format 3.

Formats 1 and 2 derived a planned visit's result from the visit log whenever it was read. Format 3
stores the result. This module therefore applies the matching rules of release 2.0 once, and must
not follow later changes to those rules. It uses the engine only to read the visit log.
"""

from dataclasses import dataclass, field
import math
from typing import Any

from ...engine.intervals import sum_durations
from ...engine.planned_visits.matching import MatchContext
from ...engine.tables import load_repository
from ...engine.units import HOUR, MINUTE, Interval
from ...engine.visits.models import Visit, VisitSource

type _Record = dict[str, Any]

_KEPT = ("seen", "late", "short")
_OVERRIDE_OUTCOMES = {"came": "seen", "did_not_come": "not_seen", "cancelled": "cancelled"}
_LATE_MATCH_PERIOD = 3 * HOUR
_MAX_MERGE_GAP = 15 * MINUTE
_OVERRUN_ALLOWANCE = 15 * MINUTE
_MIN_LATE_MATCH_CONFIDENCE = 0.8
_CALENDAR_KEYS = {
    **{key: key for key in ("source", "start", "end", "summary", "all_day", "uid", "withdrawn")},
    "grace": "grace_period",
    "minimum": "minimum_length",
    "share": "minimum_share",
    "key": "fixed_id",
    "copies": "duplicate_sources",
}


@dataclass
class _OldPlan:
    """A format 2 record, and the visits that release 2.0 matched to it."""

    call_id: str
    record: _Record
    visits: list[Visit] = field(default_factory=list)
    is_late_match: bool = False

    def __post_init__(self) -> None:
        record = self.record
        self.start: float = record["start"]
        self.end: float = record["end"]
        self.grace: float = record.get("grace", 0.0)
        self.all_day: bool = record.get("all_day", False)
        self.signs: _Record = record.get("signs") or {}
        self.outcome: str | None = record.get("last_outcome") or record.get("first_outcome")
        """The latest published outcome. Format 1 stored none."""
        self.window = (self.start - self.grace, self.end + self.grace)
        self.duration: float = self.end - self.start
        minimum: float = record.get("minimum", 0.0)
        share: float = record.get("share", 0.0)
        self.expected_duration = max(self.duration, minimum)
        self.max_duration: float = self.expected_duration + self.grace
        self.min_duration = max(min(minimum, self.duration), share * self.duration)

    def is_short(self, intervals: list[Interval]) -> bool:
        minutes = sum(end // MINUTE - start // MINUTE for start, end in intervals)
        return minutes * MINUTE < round(self.min_duration)

    def classify_times(self, intervals: list[Interval]) -> str:
        if self.is_short(intervals):
            return "short"
        delay = intervals[0][0] // MINUTE - (self.end if self.all_day else self.start) // MINUTE
        return "late" if delay * MINUTE > self.grace else "seen"

    def compute_cost(self, arrival: float, duration: float) -> float:
        return abs(arrival - self.start) + abs(min(duration, self.max_duration) - self.duration)


def migrate_tables(tables: dict[str, _Record]) -> None:
    """Migrate the `planned_visits` table and the planned visits in `outbox`, in place."""
    # A pause and an erasure were stored alike, and neither imported planned visits afterwards.
    tables["erased_planned_visits"] = dict(tables.get("excluded_intervals", {}))
    plans = [_OldPlan(*item) for item in tables.get("planned_visits", {}).items()]
    plans.sort(key=lambda plan: (plan.start, plan.call_id))
    events = [event for event in tables.get("outbox", {}).values() if "planned_visit" in event]
    if not plans and not events:
        return
    tables["planned_visits"] = {plan.call_id: _convert_calendar_data(plan.record) for plan in plans}
    repository = load_repository(tables | {"outbox": {}})
    context = MatchContext(
        repository.planned_visits, repository.overrides, repository.log, repository.coverage
    )
    _match_visits(context, plans)
    matched_ids = {visit.id for plan in plans for visit in plan.visits}
    for plan in plans:
        result = _build_result(context, plan, matched_ids)
        tables["planned_visits"][plan.call_id] |= {
            "evidence": _build_evidence(plan, result),
            "result": result,
            "delivery": _build_delivery(plan.record),
        }
    for event in events:
        _migrate_event(event, tables["planned_visits"])


def _convert_calendar_data(record: _Record) -> _Record:
    return {new: record[old] for old, new in _CALENDAR_KEYS.items() if old in record}


def _migrate_event(event: _Record, plans: dict[str, _Record]) -> None:
    """Give the undelivered `event` the stored result, if that has the event's outcome."""
    record = event["planned_visit"]
    outcome = record.get("last_outcome") or record.get("first_outcome") or "pending"
    identity = ("source", "start", "end")
    current = next((p for p in plans.values() if all(p[k] == record[k] for k in identity)), None)
    is_current = current is not None and current["result"]["outcome"] == outcome
    event["planned_visit"] = _convert_calendar_data(record) | {
        "evidence": current and current["evidence"],
        "result": current["result"] if current and is_current else {"outcome": outcome},
        "delivery": _build_delivery(record),
    }


def _match_visits(context: MatchContext, plans: list[_OldPlan]) -> None:  # noqa: C901
    """Set `visits` and `is_late_match` on `plans` as release 2.0 did."""
    overrides = context.overrides
    matched_ids: set[str] = set()

    def assign(plan: _OldPlan, visits: list[Visit]) -> None:
        plan.visits = visits
        matched_ids.update(visit.id for visit in visits)

    def get_available(plan: _OldPlan, start: float, end: float) -> list[Visit]:
        return [
            visit
            for visit in context.log.get_visits(start, end)
            if visit.start >= start
            and visit.id not in matched_ids
            and visit.id not in plan.signs.get("strangers", ())
            and not overrides.excludes(plan.call_id, visit.id)
            and not context.is_somebody_else(context.index.by_id[plan.call_id], visit)
        ]

    def compute_cost(plan: _OldPlan, visit: Visit) -> tuple[bool, float]:
        if plan.all_day:
            return plan.is_short([(visit.start, context.get_end(visit))]), visit.start
        duration = plan.duration if visit.end is None else visit.end - visit.start
        return plan.record.get("withdrawn", False), plan.compute_cost(visit.start, duration)

    def assign_best(pairs: list[tuple[_OldPlan, Visit]]) -> None:
        for plan, visit in sorted(pairs, key=lambda pair: compute_cost(*pair)):
            if not plan.visits and visit.id not in matched_ids:
                assign(plan, [visit])

    expected = []
    for plan in plans:
        override = overrides.get_effective(plan.call_id)
        if override and override.visit_id and (visit := context.log.find_visit(override.visit_id)):
            assign(plan, [visit])
        is_listed = override or not plan.record.get("withdrawn") or plan.outcome in _KEPT
        if is_listed and not overrides.denies_attendance(plan.call_id):
            expected.append(plan)
    timed = [plan for plan in expected if not plan.all_day]
    assign_best([(plan, v) for plan in timed for v in get_available(plan, *plan.window)])
    for plan in (plan for plan in timed if plan.visits):
        visits = _merge_returns(plan.visits, get_available(plan, *plan.window))
        if sum(map(context.get_duration, visits)) <= plan.max_duration:
            assign(plan, visits)
    unmatched = [plan for plan in timed if not plan.visits]
    assign_best(
        [
            (plan, visit)
            for plan in unmatched
            for visit in get_available(plan, plan.window[1], plan.window[1] + _LATE_MATCH_PERIOD)
            if _is_late_match(context, plan, visit, unmatched)
        ]
    )
    for plan in unmatched:
        plan.is_late_match = bool(plan.visits)
    all_day = [plan for plan in expected if plan.all_day]
    assign_best([(plan, v) for plan in all_day for v in get_available(plan, plan.start, plan.end)])


def _merge_returns(matched: list[Visit], others: list[Visit]) -> list[Visit]:
    visits = list(matched)
    for visit in others:
        if 0 <= visit.start - visits[-1].end_or_inf <= _MAX_MERGE_GAP:
            visits.append(visit)
    for visit in reversed(others):
        if 0 <= visits[0].start - visit.end_or_inf <= _MAX_MERGE_GAP:
            visits.insert(0, visit)
    return visits


def _is_late_match(
    context: MatchContext, plan: _OldPlan, visit: Visit, unmatched: list[_OldPlan]
) -> bool:
    signs = plan.signs
    is_clear = (visit.confidence or 1) >= _MIN_LATE_MATCH_CONFIDENCE
    return (
        visit.end is not None
        and (is_clear or visit.source is not VisitSource.DETECTED)
        and not plan.is_short([(visit.start, visit.end)])
        and visit.end - visit.start <= plan.max_duration
        and ("doubt" not in signs if signs else not plan.record.get("decided"))
        and not (signs.get("glimpse") or signs.get("strangers"))
        and not any(
            plan.start < other.start and other.window[1] <= visit.start for other in unmatched
        )
        and not context.find_masking_visit(context.index.by_id[plan.call_id])
        and not context.has_gap(*plan.window)
    )


def _build_result(context: MatchContext, plan: _OldPlan, matched_ids: set[str]) -> _Record:
    """Return the result that release 2.0 showed for `plan`."""
    active = context.overrides.get_active(plan.call_id)
    override_type = context.overrides.get_effective_type(plan.call_id)
    stated = _OVERRIDE_OUTCOMES.get(override_type or "")
    result: _Record = {}
    if plan.visits:
        result = _build_matched_result(context, plan)
        if stated and result["outcome"] not in _KEPT:
            result = {}
    elif (door := plan.signs.get("glimpse")) and stated in (None, "seen"):
        interval = (door["start"], door["end"])
        outcome = plan.classify_times([interval])
        result = {"outcome": outcome, "intervals": [list(interval)], "by_door": True}
    if not result and stated:
        result = {"outcome": stated, "by_hand": True}
    result = result or _build_unmatched_result(context, plan, matched_ids)
    if not plan.record.get("decided"):
        result = _build_matched_result(context, plan) if plan.visits else {}
        result |= {"outcome": "pending", "reason": None, "by_hand": False}
    return result | {"override": active[-1].kind.value if active else None}


def _build_matched_result(context: MatchContext, plan: _OldPlan) -> _Record:
    visits = plan.visits
    arrival = visits[0].start
    door_times = plan.signs.get("passages", [])
    if plan.all_day and arrival < plan.end:
        limit = plan.end
        departure = plan.end
    else:
        limit = arrival + plan.max_duration + _OVERRUN_ALLOWANCE
        departure = min(
            (t for t in door_times if plan.min_duration <= t - arrival <= plan.max_duration),
            key=lambda time: plan.compute_cost(arrival, time - arrival),
            default=arrival + plan.expected_duration,
        )
    stayed_on = len(visits) == 1 and context.get_end(visits[0]) > limit
    counted = (
        [(arrival, departure)] if stayed_on else [(v.start, context.get_end(v)) for v in visits]
    )
    is_ongoing = visits[-1].end is None and not stayed_on
    entered = any(map(context.log.has_user_times, visits))
    is_assigned = context.overrides.get_assigned_call_id(visits[0].id) == plan.call_id
    is_confirmed = all(visit.source is not VisitSource.DETECTED for visit in visits)
    estimated = plan.signs.get("estimated", False)
    outcome = plan.classify_times(counted)
    reason = None
    if plan.signs.get("faint") and not (is_confirmed or is_assigned):
        reason = "weak_evidence"
    elif outcome == "short" and not is_confirmed and context.has_gap(*plan.window):
        outcome = "no_data"
    elif outcome == "short" and estimated and not (visits[0].door_confirmed or is_confirmed):
        reason = "length_unknown"
    elif outcome == "late" and not (is_confirmed or is_assigned):
        outcome = "seen" if context.has_gap(plan.window[0], arrival) else outcome
    return {
        "outcome": "unsure" if reason else outcome,
        "reason": reason,
        "visit_ids": [visit.id for visit in visits],
        "intervals": [list(interval) for interval in (counted[:-1] if is_ongoing else counted)],
        "ongoing_since": visits[-1].start if is_ongoing else None,
        "is_late_match": plan.is_late_match,
        "stayed_on": stayed_on,
        "by_hand": (entered or is_assigned) and reason is None and outcome != "no_data",
        "entered": entered,
        "estimated": estimated and not entered,
        "door_between": [t for t in door_times if arrival < t < counted[0][1] and not entered],
    }


def _build_unmatched_result(
    context: MatchContext, plan: _OldPlan, matched_ids: set[str]
) -> _Record:
    current = context.index.by_id[plan.call_id]
    overrides = context.overrides
    if plan.record.get("withdrawn"):
        return {"outcome": "cancelled"}
    if context.has_gap(*plan.window):
        return {"outcome": "no_data"}
    reason = plan.signs.get("doubt")
    if any(
        visit.start >= plan.window[0]
        and visit.id not in matched_ids
        and not overrides.excludes(plan.call_id, visit.id)
        and context.is_somebody_else(current, visit)
        for visit in context.log.get_visits(*plan.window)
    ):
        reason = "somebody_else"
    elif context.find_masking_visit(current) or (not reason and plan.signs.get("strangers")):
        reason = "company_already_there"
    if reason:
        return {"outcome": "unsure", "reason": reason}
    is_excluded = any(
        override.kind == "not_this_visit" for override in overrides.get_active(plan.call_id)
    )
    is_overruled = sum_durations(context.log.get_overruled_intervals(*plan.window)) > 0
    return {"outcome": "not_seen", "by_hand": is_excluded or is_overruled}


def _build_evidence(plan: _OldPlan, result: _Record) -> _Record | None:
    """Return evidence from which the current rules give `result` again after an undo."""
    signs = plan.signs
    if not plan.record.get("decided"):
        return None
    door = signs.get("glimpse") or signs.get("door_stay")
    if plan.visits and not plan.is_late_match:
        classification = "uncertain" if signs.get("faint") else "kept"
    elif signs.get("glimpse"):
        classification = "kept"
    else:
        classification = "uncertain" if "doubt" in signs else "missed"
    edges = [time for interval in result.get("intervals", ()) for time in interval]
    return {
        "time": signs.get("taken", math.nextafter(plan.window[1], math.inf)),
        "classification": classification,
        "reason": None if classification == "missed" else signs.get("doubt", "weak_evidence"),
        "has_gap": result["outcome"] == "no_data",
        "door_interval": door and [door["start"], door["end"]],
        "door_times": sorted(
            {*signs.get("passages", ()), *([] if signs.get("estimated") else edges)}
        ),
        "door_opened": plan.record.get("door_opened"),
    }


def _build_delivery(record: _Record) -> _Record:
    if record.get("arrived"):
        progress = "arrived"
    elif record.get("decided"):
        progress = "decided"
    else:
        is_overdue = record.get("last_outcome") == "pending" and "first_outcome" not in record
        progress = "overdue" if is_overdue else "scheduled"
    return {
        "progress": progress,
        "was_overdue": record.get("overdue", False),
        "first_outcome": record.get("first_outcome"),
        "first_outcome_time": record.get("decided_at"),
        # Format 1 stored no outcomes, so there is none for a later event to refer to.
        "silent": record.get("silent", False)
        or (record.get("decided", False) and "first_outcome" not in record),
        "during_training": record.get("while_learning", False),
        "published_start": record.get("told_start"),
        "published_end": record.get("told_end"),
    }
