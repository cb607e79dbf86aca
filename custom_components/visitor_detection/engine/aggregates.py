"""Visit counts and durations. A zero is reported as unknown if too much data is missing."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
import math
from statistics import median

from .intervals import sum_durations
from .repository import VisitRepository
from .units import DAY, HOUR, MINUTE, Interval
from .visits.coverage import MIN_GAP_DURATION
from .visits.models import Visit

MAX_MISSING_FRACTION = 0.25
"""The fraction of a period that may be unmonitored for a total of zero to be reported."""
_EXPECTED_LAG = 2 * MINUTE


@dataclass(frozen=True)
class VisitTotal:
    """A number of visits and their duration. Both are None if a zero would be unreliable."""

    count: int | None
    seconds: float | None


@dataclass(frozen=True)
class PeriodTotals:
    """The visit totals of a period."""

    start: float
    all: VisitTotal
    planned: VisitTotal
    unplanned: VisitTotal
    is_complete: bool


def get_unplanned_interval(repository: VisitRepository, visit: Visit) -> Interval | None:
    """Return the part of `visit` that is not matched to a planned visit, if any."""
    if (plan := repository.planned_visits.by_visit_id.get(visit.id)) is None:
        return visit.start, visit.end_or_inf
    departure = plan.result.times[1] if plan.result.stayed_on else None
    return (departure, visit.end_or_inf) if departure and departure < visit.end_or_inf else None


def compute_totals(
    repository: VisitRepository,
    start: float,
    now: float,
    counted_until: float,
    end: float = math.inf,
) -> PeriodTotals:
    """Return the totals of the visits that overlap `start` to `end`, clipped to that period.

    An ongoing visit counts up to `counted_until`.
    """
    coverage = repository.coverage
    checked_end = min(end, max(coverage.processed_until, now - _EXPECTED_LAG))
    # A period that has only just started takes its coverage from the minute before.
    checked_start = min(start, checked_end - MINUTE)
    missing_seconds = sum_durations(
        coverage.get_gaps(checked_start, min(checked_end, coverage.processed_until))
    )
    missing_seconds += max(0.0, checked_end - max(checked_start, coverage.processed_until))
    is_reliable = missing_seconds <= MAX_MISSING_FRACTION * (checked_end - checked_start)

    def sum_visits(intervals: list[Interval]) -> VisitTotal:
        if not intervals and not is_reliable:
            return VisitTotal(None, None)
        durations = (max(0.0, min(right, end) - max(left, start)) for left, right in intervals)
        return VisitTotal(len(intervals), sum(durations))

    all_intervals = []
    planned_intervals = []
    unplanned_intervals = []
    for visit in repository.log.get_visits(start, min(end, now + 1)):
        visit_end = visit.end or counted_until
        unplanned = get_unplanned_interval(repository, visit)
        planned_end = min(visit_end, unplanned[0]) if unplanned else visit_end
        all_intervals.append((visit.start, visit_end))
        if unplanned is None or unplanned[0] > max(start, visit.start):
            planned_intervals.append((visit.start, planned_end))
        if unplanned is not None and unplanned[0] < end:
            unplanned_intervals.append((planned_end, visit_end))
    return PeriodTotals(
        start,
        sum_visits(all_intervals),
        sum_visits(planned_intervals),
        sum_visits(unplanned_intervals),
        is_reliable and missing_seconds < MIN_GAP_DURATION,
    )


def count_days_since_visit(
    repository: VisitRepository, now: float, predicate: Callable[[Visit], bool]
) -> int | None:
    """Return the whole monitored days since the last visit that satisfies `predicate`.

    Without such a visit, count from the start of monitoring, and return None in the first day.
    """
    coverage = repository.coverage
    latest = next(filter(predicate, repository.log.iter_newest_first()), None)
    start = min(latest.end_or_inf, now) if latest else 0.0
    end = max(start, min(now, coverage.processed_until + _EXPECTED_LAG))
    monitored_seconds = end - start - sum_durations(coverage.get_gaps(start, end))
    if latest is None and monitored_seconds < DAY:
        return None
    return int(monitored_seconds // DAY)


_WEEK = timedelta(weeks=1)
_MAX_BASELINE_WEEKS = 8
_MIN_BASELINE_WEEKS = 3
_MIN_RELATIVE_CHANGE = 1 / 3
_MIN_ABSOLUTE_CHANGE = HOUR


class TrendDirection(StrEnum):
    """How the last week compares with the baseline."""

    LESS = "less"
    USUAL = "usual"
    MORE = "more"


@dataclass(frozen=True, slots=True)
class Trend:
    """Unplanned visit time in seconds a week. Without enough data, only `week_count` is set."""

    week_count: int
    direction: TrendDirection | None = None
    seconds: float | None = None
    baseline_seconds: float | None = None


def compute_trend(repository: VisitRepository, midnight: datetime) -> Trend:
    """Compare the seven days before `midnight` with the median of the preceding weeks."""
    week_ends = (midnight - index * _WEEK for index in range(_MAX_BASELINE_WEEKS + 1))
    latest, *earlier = (
        _compute_unplanned_seconds(repository, (end - _WEEK).timestamp(), end.timestamp())
        for end in week_ends
    )
    baseline_weeks = [seconds for seconds in earlier if seconds is not None]
    if latest is None or len(baseline_weeks) < _MIN_BASELINE_WEEKS:
        return Trend(len(baseline_weeks))
    baseline = median(baseline_weeks)
    direction = TrendDirection.USUAL
    if abs(latest - baseline) >= max(_MIN_RELATIVE_CHANGE * baseline, _MIN_ABSOLUTE_CHANGE):
        direction = TrendDirection.LESS if latest < baseline else TrendDirection.MORE
    return Trend(len(baseline_weeks), direction, latest, baseline)


def _compute_unplanned_seconds(
    repository: VisitRepository, start: float, end: float
) -> float | None:
    """Return the unplanned visit time, extrapolated over gaps, or None without enough data."""
    plans = repository.planned_visits
    coverage = repository.coverage
    # Before the calendars were first read, planned and unplanned visits are indistinguishable.
    if plans.all and start + DAY < min(plans.all[0].start, *plans.configured_since.values(), end):
        return None
    processed_end = max(start, min(end, coverage.processed_until))
    monitored_seconds = (
        processed_end - start - sum_durations(coverage.get_gaps(start, processed_end))
    )
    if monitored_seconds < (1 - MAX_MISSING_FRACTION) * (end - start):
        return None
    seconds = 0.0
    for visit in repository.log.get_visits(start, processed_end):
        if interval := get_unplanned_interval(repository, visit):
            left = max(interval[0], start)
            right = min(interval[1], processed_end)
            if left < right:
                seconds += right - left - sum_durations(coverage.get_gaps(left, right))
    return seconds * (end - start) / monitored_seconds
