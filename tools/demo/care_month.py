"""Simulates a February with four planned visits a day, and the expected outcome of each."""

from dataclasses import dataclass, replace
from datetime import datetime
from operator import itemgetter
from zoneinfo import ZoneInfo

from tools.instance import Playback
from tools.simulator import Recording, Scenario, simulate
from visitor_detection.engine.planned_visits.models import count_displayed_minutes
from visitor_detection.engine.units import DAY, HOUR, MINUTE, Interval

TIME_ZONE = ZoneInfo("Europe/Berlin")
START = datetime(2026, 2, 1, tzinfo=TIME_ZONE).timestamp()
END = START + 28 * DAY
HISTORY_DURATION = 10 * DAY
OUTAGE = (START + 10 * DAY + 9 * HOUR, START + 11 * DAY + 6 * HOUR)
GRACE = 30 * MINUTE
LATENESS = {3: 45 * MINUTE, 13: 50 * MINUTE, 21: 2 * HOUR, 25: 45 * MINUTE}
"""By day of the month. Simulated carers are punctual, so the planned time is moved earlier."""
MOVED_DAYS = (6, 18)
MOVE_OFFSET = 90 * MINUTE


@dataclass
class SimulatedPlannedVisit:
    """A planned visit with its final calendar times, and the carer's visit if there was one."""

    start: float
    end: float
    visit: Interval | None
    moved: bool = False
    """Whether the calendar lists it `MOVE_OFFSET` earlier until the night before."""
    deleted: bool = False
    """Whether it is cancelled by deleting its event the night before."""
    cancelled_by_answer: bool = False
    """Whether it stays in the calendar and is cancelled from the notification."""

    @property
    def expected_outcome(self) -> str:
        if self.deleted or self.cancelled_by_answer:
            return "cancelled"
        if self.visit is None:
            return "missed"
        if count_displayed_minutes(self.visit) * MINUTE < max(
            10 * MINUTE, (self.end - self.start) / 2
        ):
            return "short"
        return (
            "late"
            if count_displayed_minutes((self.start, self.visit[0])) * MINUTE > GRACE
            else "kept"
        )

    @property
    def day(self) -> int:
        """The day of the month."""
        return int((self.start - START) // DAY) + 1


def simulate_care_month(seed: int) -> tuple[Playback, list[SimulatedPlannedVisit]]:
    """Return the month's playback and planned visits, some of them late, moved or cancelled."""
    scenario = Scenario(
        seed,
        days=39,
        start=START - HISTORY_DURATION,
        resident="frail",
        planned_visits=4,
        other_visits=0.4,
    )
    recording = simulate(scenario)
    planned_visits = _match_planned_visits(recording)
    for day, lateness in LATENESS.items():
        planned = _find_kept_visit(planned_visits, day)
        planned.start = planned.start - lateness
        planned.end = planned.end - lateness
    for day in MOVED_DAYS:
        _find_kept_visit(planned_visits, day).moved = True
    missed = [
        planned
        for planned in planned_visits
        if planned.visit is None and planned.start > START + DAY
    ]
    missed[0].deleted = True
    missed[2].cancelled_by_answer = True
    playback = Playback(_add_outage(recording), scenario.start, START, (START, START))
    return playback, planned_visits


def _match_planned_visits(recording: Recording) -> list[SimulatedPlannedVisit]:
    planned_visits = [SimulatedPlannedVisit(start, end, None) for start, end in recording.plans]
    for visit in recording.visits:
        nearest = min(planned_visits, key=lambda planned: abs(planned.start - visit.start))
        if visit.kind == "carer" and abs(nearest.start - visit.start) < 2 * HOUR:
            nearest.visit = (visit.start, visit.end)
    return planned_visits


def _find_kept_visit(
    planned_visits: list[SimulatedPlannedVisit], day: int
) -> SimulatedPlannedVisit:
    return next(
        planned
        for planned in planned_visits
        if planned.day >= day and planned.expected_outcome == "kept"
    )


def _add_outage(recording: Recording) -> Recording:
    """Return `recording` with every sensor unavailable during `OUTAGE`."""
    start, end = OUTAGE
    states = {key: state for time, key, state in recording.changes if time <= end}
    changes = [change for change in recording.changes if not start <= change[0] <= end]
    changes += [(start, key, None) for key in states]
    changes += [(end, key, state) for key, state in states.items()]
    return replace(recording, changes=sorted(changes, key=itemgetter(0)))
