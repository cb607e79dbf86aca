"""Compute the data of the care report for a period."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta, tzinfo
from typing import Any

from ..intervals import clip_intervals, sum_durations
from ..planned_visits.models import (
    KEPT_OUTCOMES,
    MAX_GRACE_PERIOD,
    Outcome,
    PlannedVisit,
    count_displayed_minutes,
)
from ..planned_visits.overrides import Override
from ..units import DAY, Interval, JsonObject
from ..visits.corrections import Correction, CorrectionType
from ..visits.models import Visit
from .serializers import RecordSerializer

MAX_PERIOD = 5 * 366 * DAY
_DEFAULT_PERIOD = 30 * DAY
_LIMITATION_KEYS = ("limit_who", "limit_errors", "limit_proof")

YieldHook = Callable[[Iterable[Any]], Iterable[Any]]
"""Wraps the iterable of each long loop, so that the caller can release the GIL."""


class PeriodError(ValueError):
    """An invalid report period. The message is a translation key."""


def resolve_period(
    start: float | None, end: float | None, now: float, time_zone: tzinfo
) -> Interval:
    """Return the report period for the optional bounds `start` and `end`.

    Without either bound it is the previous calendar month. Otherwise `end` defaults to `now`, and
    `start` to 30 days before the end. Raises PeriodError if the period is empty or exceeds
    `MAX_PERIOD`.
    """
    if start is None and end is None:
        today = datetime.fromtimestamp(now, time_zone)
        month_start = datetime(today.year, today.month, 1, tzinfo=time_zone)
        return (month_start - timedelta(days=1)).replace(day=1).timestamp(), month_start.timestamp()
    period_end = now if end is None else end
    period_start = max(0.0, period_end - _DEFAULT_PERIOD) if start is None else start
    if period_end <= period_start:
        raise PeriodError("end_before_start")
    if period_end - period_start > MAX_PERIOD or period_end > now + MAX_PERIOD:
        raise PeriodError("period_too_long")
    return period_start, period_end


def build_report(
    serializer: RecordSerializer,
    period: Interval,
    now: float,
    yield_hook: YieldHook = iter,
    include_device_names: bool = True,
) -> JsonObject:
    """Return the planned visits, other visits, gaps and totals of `period`.

    Names from a phone, a tag or a lock are omitted unless `include_device_names` is True.
    """

    def get_device_names(visits: Iterable[Visit]) -> JsonObject:
        names = dict.fromkeys(visit.recognized_name for visit in visits if not visit.name)
        return {"recognised": (include_device_names and ", ".join(filter(None, names))) or None}

    queries = serializer.queries
    (start, end) = period
    planned_visits = [
        planned_visit
        for planned_visit in queries.get_planned_visits(start, end)
        if planned_visit.start >= start
    ]
    changes = _collect_changes(serializer, planned_visits, yield_hook)
    planned_rows = [
        serializer.serialize_planned_visit(planned_visit)
        | {"changes": changes[planned_visit.id]}
        | get_device_names(_get_matched_visits(serializer, planned_visit))
        for planned_visit in yield_hook(planned_visits)
    ]
    other_rows = [
        data | get_device_names([visit])
        for visit, data in _serialize_other_visits(serializer, start, min(end, now), yield_hook)
    ]
    elapsed_until = max(start, min(end, now))
    processed_until = max(start, min(elapsed_until, queries.processed_until))
    gaps = queries.get_unmonitored_intervals(start, end, now) if start < elapsed_until else []
    monitored_seconds = (
        processed_until - start - sum_durations(clip_intervals(gaps, start, processed_until))
    )
    monitored_share = monitored_seconds / (elapsed_until - start) if elapsed_until > start else 0.0
    return {
        "start": serializer.format_time(start),
        "end": serializer.format_time(end),
        "created": serializer.format_time(now),
        "calls": planned_rows,
        "other_visits": other_rows,
        "gaps": [
            {"start": serializer.format_time(gap_start), "end": serializer.format_time(gap_end)}
            for gap_start, gap_end in yield_hook(gaps)
        ],
        "totals": {
            **_compute_totals(planned_rows),
            "other_visits": len(other_rows),
            "other_minutes": sum(visit["minutes"] for visit in other_rows),
            "watched_share": round(monitored_share, 3),
        },
        "limits": [serializer.catalog.translate(key) for key in _LIMITATION_KEYS],
    }


def _get_matched_visits(
    serializer: RecordSerializer, planned_visit: PlannedVisit
) -> Iterable[Visit]:
    return serializer.queries.get_matched_visits(planned_visit)


def _collect_changes(
    serializer: RecordSerializer, planned_visits: list[PlannedVisit], yield_hook: YieldHook
) -> dict[str, list[JsonObject]]:
    """Return the serialized overrides and corrections of each planned visit, by its id.

    These include the corrections that rejected or moved a detection in its match window.
    """
    queries = serializer.queries
    changes_by_call_id: dict[str, dict[str, Correction | Override]] = defaultdict(dict)
    for planned_visit in yield_hook(planned_visits):
        changes_by_call_id[planned_visit.id].update(
            (override.id, override) for override in queries.get_overrides(planned_visit.id)
        )
        for visit in _get_matched_visits(serializer, planned_visit):
            changes_by_call_id[planned_visit.id].update(
                (correction.id, correction)
                for correction in queries.get_visit_corrections(visit.id)
            )
    if planned_visits:
        for correction in yield_hook(
            queries.get_corrections(
                planned_visits[0].window_start,
                max(planned_visit.window_end for planned_visit in planned_visits),
            )
        ):
            if correction.detection_ref and correction.kind in (
                CorrectionType.REJECT,
                CorrectionType.RETIME,
            ):
                detected_start = correction.detection_ref.start
                for planned_visit in queries.get_planned_visits(
                    detected_start - MAX_GRACE_PERIOD, detected_start + MAX_GRACE_PERIOD
                ):
                    if (
                        planned_visit.window_start <= detected_start < planned_visit.window_end
                        and not planned_visit.all_day
                    ):
                        changes_by_call_id[planned_visit.id][correction.id] = correction
    return {
        call_id: [
            serializer.serialize_change(changes[change_id])
            for change_id in sorted(changes, key=lambda change_id: int(change_id[1:]))
        ]
        for call_id, changes in yield_hook(changes_by_call_id.items())
    }


def _serialize_other_visits(
    serializer: RecordSerializer, start: float, end: float, yield_hook: YieldHook
) -> Iterator[tuple[Visit, JsonObject]]:
    """Yield each visit with unplanned time from `start` to `end`, and the row for that time."""
    queries = serializer.queries
    for visit in yield_hook(queries.get_visits(start, end)):
        if (interval := queries.get_unplanned_interval(visit)) is None:
            continue
        clipped_start = max(interval[0], start)
        clipped_end = min(interval[1], end)
        if clipped_start < clipped_end:
            data = {
                "visit_id": visit.id,
                "start": serializer.format_time(clipped_start),
                "end": serializer.format_time(clipped_end),
                "minutes": count_displayed_minutes((clipped_start, clipped_end)),
                "after_call": interval[0] > visit.start,
                "by_hand": queries.has_user_times(visit),
                "name": visit.name or None,
                "note": visit.note or None,
            }
            yield visit, data


def _compute_totals(planned_rows: list[JsonObject]) -> dict[str, int]:
    """Return the outcome counts, and the planned and observed minutes by category."""
    counts = Counter(row["outcome"] for row in planned_rows)
    due_rows = [
        row for row in planned_rows if row["outcome"] not in (Outcome.CANCELLED, Outcome.PENDING)
    ]
    categories = (
        "compared",
        "untimed",
        "unsure",
        "no_data",
        "seen",
        "by_door",
        "estimated",
        "entered",
    )
    minutes = dict.fromkeys(categories, 0)
    for row in due_rows:
        category = "compared"
        if row["outcome"] in (Outcome.UNSURE, Outcome.NO_DATA):
            category = row["outcome"]
        elif row["minutes"] is not None:
            minutes["entered" if row["entered"] else "seen"] += row["minutes"]
            for basis in ("by_door", "estimated"):
                minutes[basis] += row["minutes"] * row[basis]
        elif row["outcome"] in KEPT_OUTCOMES:
            category = "untimed"
        minutes[category] += row["planned_minutes"] or 0
    return {
        "calls": len(due_rows),
        **{outcome.value: counts[outcome] for outcome in Outcome},
        "kept": sum(counts[outcome] for outcome in KEPT_OUTCOMES),
        "by_hand": sum(row["by_hand"] for row in planned_rows),
        "offered": sum(row["offered"] for row in due_rows),
        "planned_minutes": sum(row["planned_minutes"] or 0 for row in due_rows),
        **{f"{category}_minutes": total for category, total in minutes.items()},
    }
