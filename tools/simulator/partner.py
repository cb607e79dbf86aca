"""Simulates a second resident, and the location reports of a resident's phone."""

import math

from visitor_detection.engine.intervals import merge_intervals
from visitor_detection.engine.units import DAY, HOUR, MINUTE, Interval

from .person import Person
from .random_faults import StateSeries
from .routine import Routine
from .scenario import SimulationRandom


class Partner:
    """A second resident who shares the bedroom and some outings, and may work on weekdays."""

    def __init__(self, resident: Routine, works: bool) -> None:
        rng = resident.person.rng
        self._rng = rng
        self._person = Person(resident.person.building, rng, 0)
        routine = Routine(self._person, late_riser=False)
        self._routine = routine
        routine.bedroom = resident.bedroom
        routine.dining_room = resident.dining_room
        routine.wake_hour = resident.wake_hour + rng.uniform(-1, 0.3)
        self._works = works
        self._hours_out = rng.uniform(6, 10.5)
        self._outings_per_day = rng.log_uniform(0.2, 1)
        self._join_probability = rng.uniform(0.2, 0.6)
        self.absences: list[Interval] = []

    def simulate_days(self, days: int, resident_absences: list[Interval]) -> None:
        """Simulate `days` days, joining a random subset of `resident_absences`."""
        rng = self._rng
        person = self._person
        outings = [
            (*absence, False)
            for absence in resident_absences
            if rng.bernoulli(self._join_probability)
        ]
        for day in range(days):
            wake_time = day * DAY + self._routine.wake_hour * HOUR
            if self._works and day % 7 < 5:
                start = wake_time + rng.gauss(1.2, 0.15) * HOUR
                outings.append((start, start + rng.gauss(self._hours_out, 0.6) * HOUR, True))
            for _ in range(rng.poisson(self._outings_per_day)):
                start = wake_time + rng.uniform(2, 12) * HOUR
                outings.append((start, start + rng.sample_duration(20, 240), True))
        for start, end, opens_door in sorted(outings):
            if start > person.time + 5 * MINUTE and end - start > 10 * MINUTE:
                self._routine.run_until(start - MINUTE)
                self._cross_entrance(opens_door)
                self.absences.append((person.time, end))
                person.time = end
                self._cross_entrance(opens_door)
        self._routine.run_until(days * DAY)

    def _cross_entrance(self, opens_door: bool) -> None:
        """Walk to the entrance. On a joint outing the resident opens the door."""
        person = self._person
        person.deadline = math.inf
        person.move_to(person.building.entrance)
        if opens_door:
            person.open_door()
        person.stand(self._rng.log_uniform(5, 40))


def simulate_phone(absences: list[Interval], rng: SimulationRandom) -> StateSeries:
    """Return a series that is true while the phone reports being away.

    Reports come early or late, a tenth of the absences are missed, and a few returns are stale.
    """
    reports = [
        (
            start + rng.sample_duration(1, 8),
            end
            + (
                rng.sample_duration(20, 180) if rng.bernoulli(0.03) else rng.uniform(-3, 5) * MINUTE
            ),
        )
        for start, end in absences
        if end - start > 15 * MINUTE and rng.bernoulli(0.9)
    ]
    changes = [
        change
        for start, end in merge_intervals(reports)
        for change in ((start, True), (end, False))
    ]
    return [(-math.inf, False), *changes]
