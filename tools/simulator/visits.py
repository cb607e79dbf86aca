"""Generates the activities of visitors, and the visits of a care plan."""

import math
from typing import NamedTuple

from visitor_detection.engine.units import DAY, HOUR, MINUTE, Interval

from .person import Person
from .routine import Routine

DURATION_MINUTES = {
    "carer": (13, 65),
    "friend": (22, 200),
    "family": (60, 330),
    "cleaner": (50, 160),
    "pick-up": (9, 28),
    "drop-off": (12, 60),
    "lodger": (25, 300),
}
"""The minimum and maximum duration of each kind of visit, in minutes."""
HOURS_AFTER_WAKING = (1, 11.5, 5, 8.5)
"""The morning, bedtime, lunch and tea visits. A plan with n visits a day uses the first n."""
MISSED_PROBABILITY = 0.1
SHORT_PROBABILITY = 0.4


class TrueVisit(NamedTuple):
    """A ground-truth visit, from the door opening on arrival to the one on departure."""

    start: float
    end: float
    visitors: int
    kind: str


class VisitGenerator:
    """Simulates the resident and their visitors for the duration of a visit."""

    def __init__(self, routine: Routine) -> None:
        self.routine = routine
        self.resident = routine.person
        self.rng = self.resident.rng
        self.building = self.resident.building
        self.rate_factor = self.rng.uniform(1.1, 2.6)
        self.greeting_probability = self.rng.uniform(0.2, 1)
        self.joint_care_weight = self.rng.uniform(0.15, 0.7)

    def simulate_visit(
        self, kind: str, seconds: float | None = None, door: str = "front"
    ) -> TrueVisit:
        """Simulate a visit that starts at the resident's current time, and return it.

        `seconds` is the duration; by default it is sampled for `kind`.
        """
        resident = self.resident
        rng = self.rng
        is_greeted = kind != "lodger" and rng.bernoulli(
            self.greeting_probability if kind == "carer" else 0.9
        )
        is_greeted = is_greeted and door == "front" and not self.routine.bedbound
        if is_greeted:
            resident.move_to(self.building.entrance)
        visitor_count = rng.randint(2, 4) if kind == "family" else 1
        guests = [Person(self.building, rng, resident.time) for _ in range(visitor_count)]
        guests[0].room = self.building.get_door_room(door)
        start = guests[0].open_door(door)
        greeting_seconds = rng.log_uniform(10, 100)
        for person in [*guests, resident] if is_greeted else guests:
            person.stand(greeting_seconds)
        if kind == "overnight":
            self._simulate_overnight_stay(guests[0])
        elif kind == "relative":
            self._simulate_overnight_stay(guests[0], nights=7)
        else:
            self._simulate_stay(
                kind,
                guests,
                start + (seconds or rng.sample_duration(*DURATION_MINUTES[kind])),
                door,
            )
        is_seen_off = kind == "pick-up" or (is_greeted and rng.bernoulli(0.8))
        people_at_door = [*guests, resident] if is_seen_off else guests
        farewell_seconds = rng.log_uniform(5, 120)
        for person in people_at_door:
            person.move_to(self.building.get_door_room(door))
            person.stand(farewell_seconds)
        end = guests[0].open_door(door)
        if not is_seen_off:
            self.routine.run_until(end)
        return TrueVisit(start, end, visitor_count, kind)

    def _simulate_stay(
        self, kind: str, guests: list[Person], end_time: float, door: str = "front"
    ) -> None:
        """Perform random activities that suit `kind` until `end_time`."""
        resident = self.resident
        rng = self.rng
        if kind == "lodger":
            lodger = Routine(guests[0], late_riser=False)
            lodger.sitting_factor = rng.log_uniform(0.1, 1)
            lodger.wake_hour = rng.uniform(0, 24) if rng.bernoulli(0.25) else lodger.wake_hour
            lodger.run_until(end_time)
            self.routine.run_until(end_time)
            return
        rate_factor = self.rate_factor * rng.lognormvariate(0, 0.15)
        activity_weights = {
            "carer": {
                "chat": self.joint_care_weight,
                "care": self.joint_care_weight / 2,
                "chore": 0.7,
            },
            "cleaner": {"clean": 1, "chat": 0.05},
            "pick-up": {"chat": 1, "host": 1, "care": 0.1},
            "family": {"chat": 1, "meal": 0.2, "host": 0.3, "chore": 0.4, "roam": 0.4},
        }.get(kind, {"chat": 1, "meal": 0.05, "host": 0.3, "tea": 0.15, "toilet": 0.15})
        if kind not in ("friend", "pick-up"):
            activity_weights["car"] = 0.03 if kind == "carer" else 0.1
        sitting_room = "living" if rng.bernoulli(0.85) else self.routine.dining_room
        if self.routine.bedbound:
            sitting_room = "bedroom"
            activity_weights |= {"host": 0, "tea": 0, "meal": 0}
        chat_minutes = (3, 12) if kind in ("carer", "pick-up", "drop-off") else (10, 60)
        people = [resident, *guests]
        while resident.time < end_time:
            activity = rng.choose_weighted(activity_weights)
            guest = rng.choice(guests)
            for person in people:
                person.deadline = end_time
            if activity == "chat":
                seconds = rng.sample_duration(*chat_minutes)
                for person in people:
                    person.perform_activity(sitting_room, "sit", seconds, rate_factor)
            elif activity in ("care", "tea", "meal"):
                self._perform_joint_activity(activity, people)
            else:
                self._perform_solo_activity(activity, guest, door)
            self._wait_for_others(people, sitting_room, rate_factor if len(guests) > 1 else 1)

    def _perform_joint_activity(self, activity: str, people: list[Person]) -> None:
        """Have all `people` perform `activity` in the same room."""
        rng = self.rng
        room, pose, seconds = {
            "care": (rng.choice(["bathroom", "bedroom"]), "busy", rng.sample_duration(4, 16)),
            "tea": ("kitchen", "busy", rng.sample_duration(3, 12)),
            "meal": (self.routine.dining_room, "eat", rng.sample_duration(15, 50)),
        }[activity]
        for person in people:
            person.perform_activity("bedroom" if self.routine.bedbound else room, pose, seconds)

    def _perform_solo_activity(self, activity: str, guest: Person, door: str) -> None:
        """Have one person perform `activity`. The default case is a trip to the car."""
        rng = self.rng
        rooms = list(self.building.parent_rooms)
        match activity:
            case "host":
                room = rng.choice(["kitchen", "kitchen", "bedroom", "bathroom"])
                self.resident.perform_activity(room, "busy", rng.sample_duration(2, 12))
            case "toilet":
                guest.perform_activity(
                    self.building.find_first_room("wc", "bathroom"),
                    "busy",
                    rng.sample_duration(2, 7),
                )
            case "chore":
                room = rng.choice(["kitchen", "kitchen", "kitchen", "bedroom", "bathroom"])
                guest.perform_activity(room, "busy", rng.sample_duration(3, 18))
            case "clean":
                guest.perform_activity(rng.choice(rooms), "busy", rng.sample_duration(4, 22), 1.3)
                if rng.bernoulli(0.3):
                    self.routine.run_until(min(guest.time, guest.deadline))
            case "roam":
                for _ in range(rng.randint(2, 10)):
                    guest.perform_activity(rng.choice(rooms), "busy", rng.sample_duration(0.5, 5))
            case _:
                guest.open_door(door)
                guest.time += rng.sample_duration(0.6, 5)
                guest.open_door(door)

    def _wait_for_others(self, people: list[Person], sitting_room: str, rate_factor: float) -> None:
        """Have idle people sit until all clocks reach that of the last person to finish."""
        end = max(person.time for person in people)
        for person in people:
            person.deadline = math.inf
            if person.time < end - 1:
                room = sitting_room if end - person.time > 60 else person.room
                person.perform_activity(room, "sit", end - person.time, rate_factor)

    def _simulate_overnight_stay(self, guest: Person, nights: int | None = None) -> None:
        """Simulate `nights` nights, by default one or two, and the last morning."""
        routine = self.routine
        rng = self.rng
        guest_routine = Routine(guest, late_riser=False)
        guest_routine.wake_hour = routine.wake_hour + rng.uniform(-0.5, 0.5)
        guest_routine.waking_hours = routine.waking_hours
        guest_routine.bedroom = (
            "bedroom" if rng.bernoulli(0.15) else self.building.find_first_room("guest", "living")
        )
        for _ in range(nights or (1 if rng.bernoulli(0.85) else 2)):
            midnight = (guest.time - routine.wake_hour * HOUR) // DAY * DAY
            self._simulate_stay(
                "overnight", [guest], midnight + (routine.wake_hour + routine.waking_hours) * HOUR
            )
            morning = midnight + DAY + (routine.wake_hour + rng.uniform(1, 2)) * HOUR
            guest_routine.run_until(morning)
            routine.run_until(morning)
        self._simulate_stay("overnight", [guest], guest.time + rng.sample_duration(15, 240))


class CarePlan:
    """A daily schedule of care visits, some of which are missed or cut short."""

    def __init__(
        self, visit_generator: VisitGenerator, visits_per_day: int, side_door_probability: float
    ) -> None:
        self.visit_generator = visit_generator
        self.rng = visit_generator.rng
        self.side_door_probability = side_door_probability
        self.plans: list[Interval] = []
        self._daily_schedule = [
            (
                round(2 * (visit_generator.routine.wake_hour + hours)) / 2,
                self.rng.choice([15, 30, 30, 45, 60]),
            )
            for hours in sorted(HOURS_AFTER_WAKING[:visits_per_day])
        ]

    def plan_day(self, day: int) -> list[tuple[float, str]]:
        """Append the day's intervals to `plans`, and return `(hour, event)` for each kept one."""
        for hour, minutes in self._daily_schedule:
            start = day * DAY + hour * HOUR
            self.plans.append((start, start + minutes * MINUTE))
        return [
            (self.rng.gauss(hour + 0.05, 0.15), "call")
            for hour, _ in self._daily_schedule
            if not self.rng.bernoulli(MISSED_PROBABILITY)
        ]

    def simulate_planned_visit(self) -> TrueVisit:
        """Simulate the planned visit nearest to the resident's current time."""
        rng = self.rng
        now = self.visit_generator.resident.time
        start, end = min(self.plans, key=lambda plan: abs(plan[0] - now))
        duration_ratio = (
            rng.uniform(0.3, 0.7) if rng.bernoulli(SHORT_PROBABILITY) else rng.uniform(0.8, 1.1)
        )
        door = "side" if rng.bernoulli(self.side_door_probability) else "front"
        return self.visit_generator.simulate_visit("carer", duration_ratio * (end - start), door)
