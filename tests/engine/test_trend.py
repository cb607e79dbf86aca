"""The weekly trend of unplanned visit time."""

from datetime import UTC, datetime

import pytest

from tests.engine.frames import MONDAY
from visitor_detection.engine.aggregates import Trend, compute_trend
from visitor_detection.engine.detectors.base import VisitCandidate
from visitor_detection.engine.planned_visits.models import Outcome, PlannedVisit, Result
from visitor_detection.engine.repository import VisitRepository
from visitor_detection.engine.units import DAY, HOUR
from visitor_detection.engine.visits.models import Detection

WEEK = 7 * DAY


def create_repository(*hours, planned_from_week=None):
    """Return a repository with one visit a week, of the durations in `hours`.

    With `planned_from_week`, each day also has a one-hour visit, planned from that week on.
    """
    repository = VisitRepository()
    repository.record_gap(MONDAY)
    repository.coverage.processed_until = MONDAY + len(hours) * WEEK
    for week, duration in enumerate(hours):
        start = MONDAY + week * WEEK + 12 * HOUR
        visits = [(start, start + duration * HOUR)]
        for day in range(7 * (planned_from_week is not None)):
            daily_visit = (start + day * DAY - 6 * HOUR, start + day * DAY - 5 * HOUR)
            visits.append(daily_visit)
            if week >= planned_from_week:
                result = Result(Outcome.SEEN, visit_ids=(str(daily_visit),))
                repository.planned_visits.put(PlannedVisit("rota", *daily_visit, result=result))
        for visit in sorted(visits):
            repository.detections.put(Detection(str(visit), VisitCandidate(*visit)))
    return repository


def get_trend(repository):
    return compute_trend(
        repository, datetime.fromtimestamp(repository.coverage.processed_until, UTC)
    )


@pytest.mark.parametrize(
    ("hours", "direction"),
    [
        ((6, 9, 5, 2), "less"),
        ((6, 9, 5, 5), "usual"),
        ((6, 9, 5, 9), "more"),
        ((1, 1, 1, 0.2), "usual"),
    ],
)
def test_trend_compares_last_week_with_median_of_unplanned_time(hours, direction):
    result = get_trend(create_repository(*hours, planned_from_week=0))
    assert (result.direction, result.week_count) == (direction, 3)
    assert (result.seconds, result.baseline_seconds) == (hours[-1] * HOUR, hours[0] * HOUR)


def test_trend_is_unknown_without_enough_weeks():
    assert get_trend(create_repository(6, 6, 0.5)) == Trend(2)


def test_trend_ignores_weeks_before_first_planned_visit():
    assert get_trend(create_repository(3, 3, 3, 3, planned_from_week=2)) == Trend(1)


def test_trend_extrapolates_over_gaps():
    repository = create_repository(7, 7, 7, 6)
    end = repository.coverage.processed_until
    repository.coverage.mark_unmonitored(end - DAY, end)
    assert get_trend(repository).seconds == pytest.approx(7 * HOUR)
    repository.coverage.mark_unmonitored(end - 2 * DAY, end)
    assert get_trend(repository) == Trend(3)
