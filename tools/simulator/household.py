"""Simulates the daily events of a home: outings, errands, visits, a pet and a robot vacuum."""

from visitor_detection.engine.units import DAY, HOUR

from .partner import Partner
from .person import Activity, Building, Person
from .routine import Routine
from .scenario import FLOOR_PLANS, Scenario, SimulationRandom
from .visits import CarePlan, TrueVisit, VisitGenerator


class Household:
    """Schedules each day's events and records the resulting activities in `building`."""

    def __init__(self, scenario: Scenario, rng: SimulationRandom) -> None:
        self.scenario = scenario
        self.rng = rng
        self.building = Building(
            FLOOR_PLANS[scenario.floor_plan],
            len(FLOOR_PLANS[scenario.floor_plan]) > 6 and rng.bernoulli(0.7),
        )
        self.visits: list[TrueVisit] = []
        self.absences: list[tuple[float, float]] = []
        self.vacuum_runs: list[tuple[float, float]] = []
        self.partner: Partner | None = None
        self.resident = Person(self.building, rng, 0)
        # Homes with object sensors also represent younger residents, who are away more often.
        is_younger = scenario.sensors == "objects" or rng.bernoulli(0.15)
        self.routine = Routine(self.resident, late_riser=is_younger)
        self.visit_generator = VisitGenerator(self.routine)
        self.max_outing_minutes = (
            rng.log_uniform(240, 700) if is_younger else rng.log_uniform(120, 300)
        )
        self.repeat_outing_probability = rng.log_uniform(0.05, 0.4 if is_younger else 0.15)
        self.errands_per_day = {
            "outing": rng.log_uniform(0.6, 2.5) if is_younger else rng.log_uniform(0.4, 1.6),
            "bins": rng.log_uniform(0.03, 0.5) if is_younger else rng.log_uniform(0.15, 0.9),
            "doorstep": rng.log_uniform(0.03, 0.8) if is_younger else rng.log_uniform(0.2, 1.2),
            "garden": rng.log_uniform(0.02, 0.7 if self.building.back_door else 0.2),
            "airing": rng.log_uniform(0.01, 0.25),
            "holiday": 0.03 if is_younger else 0.004,
        }
        base_weights = {
            "friend": 5,
            "family": 1.5,
            "cleaner": 1.2,
            "pick-up": 1.1,
            "drop-off": 0.25,
        }
        base_weights |= {"overnight": 0.4, "lodger": 25 if is_younger else 0.6}
        self.visit_weights = {
            kind: weight * rng.log_uniform(0.5, 2) for kind, weight in base_weights.items()
        }
        self.carer_hours = [
            self.routine.wake_hour + rng.uniform(*hours)
            for hours in ((0.7, 3.5), (8.5, 12), (4.5, 7))[: scenario.carer_visits]
        ]
        self.arrival_sigma_hours = rng.log_uniform(0.1, 0.6)
        self.care_days = rng.choice([range(7), range(7), range(5), range(0, 5, 2)])
        self.care = CarePlan(
            self.visit_generator, scenario.planned_visits, scenario.side_door_probability
        )
        if scenario.planned_visits:
            self.carer_hours = []
        self._apply_profile(scenario.resident)

    def _apply_profile(self, resident: str) -> None:
        """Adjust the errands and visits to `resident`, one of `RESIDENT_PROFILES`."""
        self.routine.apply_profile(resident)
        if resident == "wanderer":
            self.errands_per_day |= {
                "doorstep": self.rng.log_uniform(3, 8),
                "bins": 1,
                "outing": 0.2,
            }
        elif resident != "active":
            errand_factor = 0.1 if resident == "frail" else 0
            self.errands_per_day = {
                name: errand_factor * mean for name, mean in self.errands_per_day.items()
            }
            self.visit_weights |= {"pick-up": 0, "drop-off": 0, "lodger": 0, "cleaner": 0}

    def simulate_days(self, days: int) -> None:
        """Simulate `days` days. An event is skipped if the resident is over 30 minutes late."""
        for day in range(days):
            for hour, event in sorted(self._plan_day(day) + self._plan_optional_events(day)):
                time = day * DAY + hour * HOUR
                if self.resident.time < time + HOUR / 2 or event == "relative":
                    self.routine.run_until(
                        max(time, self.resident.time + self.rng.sample_duration(3, 25))
                    )
                    self._simulate_event(event)
        self.routine.run_until(days * DAY)
        if self.scenario.partner:
            self.partner = Partner(self.routine, works=self.scenario.partner == "works")
            self.partner.simulate_days(days, self.absences)
        if self.scenario.pet:
            self._simulate_pet(days)
        if self.scenario.vacuum:
            self._simulate_vacuum(days)

    def _plan_day(self, day: int) -> list[tuple[float, str]]:
        """Return the day's errands and visits as `(hour, event)` pairs."""
        rng = self.rng
        wake_hour = self.routine.wake_hour
        events = [
            name for name, mean in self.errands_per_day.items() for _ in range(rng.poisson(mean))
        ]
        events += [
            rng.choose_weighted(self.visit_weights)
            for _ in range(rng.poisson(self.scenario.other_visits))
        ]
        schedule = [
            (
                wake_hour
                + (rng.uniform(7, 13.5) if event == "overnight" else rng.triangular(0.5, 14.5, 5)),
                event,
            )
            for event in events
        ]
        if rng.bernoulli(0.01 * self.scenario.other_visits):
            schedule.append((wake_hour + rng.uniform(16, 22), rng.choice(["lodger", "carer"])))
        if day % 7 in self.care_days:
            schedule += [
                (rng.gauss(hour, self.arrival_sigma_hours), "carer")
                for hour in self.carer_hours
                if rng.bernoulli(0.9)
            ]
        return schedule

    def _plan_optional_events(self, day: int) -> list[tuple[float, str]]:
        """Return the `(hour, event)` pairs that the scenario's options add.

        A disabled option draws no random numbers, so adding one does not change a seed's output.
        """
        scenario = self.scenario
        rng = self.rng
        wake_hour = self.routine.wake_hour
        schedule = self.care.plan_day(day)
        if day == scenario.relative_arrival_day:
            schedule.append((wake_hour + rng.uniform(5, 9), "relative"))
        if scenario.long_openings_per_day:
            count = rng.poisson(scenario.long_openings_per_day)
            schedule += [(wake_hour + rng.uniform(1, 9), "long airing") for _ in range(count)]
        if scenario.night_outing_probability and rng.bernoulli(scenario.night_outing_probability):
            schedule.append((rng.uniform(25.5, 27.5), "night outing"))
        if scenario.door_routines:
            schedule.append((wake_hour + rng.uniform(0.1, 0.7), "breakfast"))
        return schedule

    def _simulate_event(self, event: str) -> None:
        resident = self.resident
        rng = self.rng
        side_door = "back" if self.building.back_door and rng.bernoulli(0.8) else "front"
        match event:
            case "outing" | "holiday":
                self._simulate_outing(
                    rng.sample_duration(15, self.max_outing_minutes)
                    if event == "outing"
                    else rng.uniform(0.6, 3) * DAY
                )
                if rng.bernoulli(self.repeat_outing_probability):
                    sitting_factor = self.routine.sitting_factor
                    self.routine.sitting_factor = rng.log_uniform(0.05, 1)
                    self.routine.run_until(resident.time + rng.sample_duration(8, 120))
                    self.routine.sitting_factor = sitting_factor
                    self._simulate_outing(rng.sample_duration(15, self.max_outing_minutes))
            case "bins" if rng.bernoulli(0.25):
                seconds = rng.sample_duration(0.7, 4)
                resident.time = resident.open_door(side_door, seconds) + seconds
            case "bins" | "garden":
                resident.open_door(side_door)
                self._return_after(
                    rng.sample_duration(0.5, 6) if event == "bins" else rng.sample_duration(5, 70),
                    side_door,
                )
            case "doorstep":
                resident.open_door(seconds=rng.log_uniform(5, 150))
                resident.stand(rng.log_uniform(3, 90))
            case "airing":
                resident.open_door(side_door, rng.sample_duration(4, 50))
            case _:
                self._simulate_optional_event(event)

    def _simulate_optional_event(self, event: str) -> None:
        resident = self.resident
        rng = self.rng
        match event:
            case "long airing":
                resident.open_door(seconds=rng.uniform(2, 7) * HOUR)
            case "night outing":
                self._simulate_outing(rng.sample_duration(60, 150))
            case "breakfast":
                resident.open_door()
                self.routine.run_until(resident.time + rng.sample_duration(20, 80))
                if rng.bernoulli(0.7):
                    self._simulate_outing(rng.sample_duration(15, self.max_outing_minutes))
            case "call":
                self.visits.append(self.care.simulate_planned_visit())
            case _:
                self._simulate_visit(event)

    def _simulate_visit(self, kind: str) -> None:
        if kind == "drop-off":
            self._simulate_outing(self.rng.sample_duration(40, 240), returns_alone=False)
        self.visits.append(self.visit_generator.simulate_visit(kind))
        if kind == "pick-up":
            self._return_after(self.rng.sample_duration(40, 240), "front")

    def _simulate_outing(self, seconds: float, returns_alone: bool = True) -> None:
        """Leave for `seconds`. If `returns_alone` is false, the caller simulates the return."""
        resident = self.resident
        rng = self.rng
        resident.deadline = float("inf")
        self.routine.perform_pastime(rng.choice(["potter", "toilet", "fetch"]))
        resident.move_to(self.building.entrance)
        resident.stand(rng.log_uniform(5, 150))
        resident.open_door()
        if rng.bernoulli(0.1):
            self._return_after(rng.sample_duration(0.3, 4), "front")
            resident.open_door()
        if returns_alone:
            self._return_after(seconds, "front")
        else:
            self.absences.append((resident.time, resident.time + seconds))
            resident.time += seconds

    def _return_after(self, seconds: float, door: str) -> None:
        """Record an absence of `seconds`, then enter through `door`."""
        resident = self.resident
        rng = self.rng
        self.absences.append((resident.time, resident.time + seconds))
        resident.time += seconds
        resident.deadline = float("inf")
        resident.open_door(door)
        resident.stand(rng.log_uniform(3, 90))
        for _ in range(rng.choice([0, 0, 1, 1, 2, 4])):
            self.routine.perform_pastime(rng.choice(["potter", "toilet", "fetch"]))

    def _simulate_pet(self, days: int) -> None:
        """Add the activities of a pet that sometimes follows the people."""
        rng = self.rng
        rooms = list(self.building.parent_rooms)
        visibility = rng.log_uniform(0.05, 0.6)
        max_rest_minutes = rng.log_uniform(30, 200)
        follow_probability = rng.uniform(0, 0.6)
        activities = sorted(
            (activity.start, activity.room) for activity in self.building.activities
        )
        pet_building = Building(self.building.parent_rooms, back_door=False)
        pet = Person(pet_building, rng, 0)
        index = 0
        while pet.time < days * DAY:
            for _ in range(rng.randint(1, 4)):
                pet.perform_activity(rng.choice(rooms), "busy", rng.sample_duration(0.3, 5))
            while index < len(activities) - 1 and activities[index + 1][0] < pet.time:
                index += 1
            room = activities[index][1] if rng.bernoulli(follow_probability) else rng.choice(rooms)
            pet.perform_activity(room, "sleep", rng.sample_duration(8, max_rest_minutes), 2)
        self.building.activities += [
            activity._replace(pose="animal", rate=activity.rate * visibility)
            for activity in pet_building.activities
        ]

    def _simulate_vacuum(self, days: int) -> None:
        """Add a run through all rooms every one to three days."""
        rng = self.rng
        rooms = list(self.building.parent_rooms)
        hour = rng.uniform(8, 18)
        rate = rng.log_uniform(0.5, 6)
        for day in range(0, days, rng.randint(1, 3)):
            start = day * DAY + rng.gauss(hour, 1) * HOUR
            time = start
            for room in rng.sample(rooms, len(rooms)):
                end = time + rng.sample_duration(3, 15)
                self.building.activities.append(Activity(room, time, end, "animal", rate, 0))
                time = end
            self.vacuum_runs.append((start, time))
