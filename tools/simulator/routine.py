"""Generates a person's activities between scheduled events."""

from visitor_detection.engine.units import DAY, HOUR

from .person import Person


class Routine:
    """A person's randomly drawn habits, from which each next activity is sampled."""

    def __init__(self, person: Person, late_riser: bool) -> None:
        self.person = person
        rng = person.rng
        building = person.building
        self.wake_hour = rng.uniform(5.5, 8.5) + late_riser * rng.uniform(0, 3.5)
        self.waking_hours = rng.uniform(14, 16.5)
        self.irregularity = rng.uniform(0.5, 2.5) if late_riser else rng.uniform(0.1, 0.7)
        self.sitting_factor = 1.0
        self.bedroom = "living" if rng.bernoulli(0.04) else "bedroom"
        self.dining_room = building.find_first_room(
            "dining", rng.choice(["kitchen", "kitchen", "living"])
        )
        self.seat_weights = {
            "living": 1,
            self.dining_room if self.dining_room != "living" else "kitchen": rng.log_uniform(
                0.02, 0.4
            ),
            building.find_first_room("study", "bedroom"): rng.log_uniform(0.02, 0.5),
        }
        self.max_sitting_minutes = rng.log_uniform(40, 150)
        self.activity_weights = {
            "sit": 10,
            "fetch": rng.log_uniform(1, 6),
            "toilet": rng.log_uniform(1.5, 4),
            "potter": rng.log_uniform(0.5, 5),
            "housework": rng.log_uniform(0.15, 1.2),
            "phone": rng.log_uniform(0.1, 1.2),
            "nap": rng.log_uniform(0.05, 0.5),
        }
        self.bedbound = False
        self._last_sleep_day = -1
        self._last_wash_day = -1
        self._last_meal_index = -1

    def apply_profile(self, resident: str) -> None:
        """Adjust the habits to `resident`, one of `RESIDENT_PROFILES`."""
        person = self.person
        rng = self.person.rng
        if resident == "wanderer":
            self.activity_weights["potter"] = rng.log_uniform(6, 15)
            self.max_sitting_minutes = rng.log_uniform(20, 50)
        elif resident != "active":
            self.bedbound = resident == "bedbound"
            self.activity_weights |= {"fetch": 1, "potter": 0.2, "housework": 0}
            self.max_sitting_minutes = rng.log_uniform(150, 300)
            person.seconds_per_room *= 2.5
            person.rates = {pose: 0.6 * rate for pose, rate in person.rates.items()}

    def run_until(self, end_time: float) -> None:
        """Sleep, wash, eat and perform pastimes until `end_time`."""
        person = self.person
        person.deadline = end_time
        while person.has_time:
            day, since_waking = divmod(person.time - self.wake_hour * HOUR, DAY)
            meal_index = int(day) * 4 + int(since_waking // (4.7 * HOUR))
            if self.bedbound:
                pose = "sleep" if since_waking > self.waking_hours * HOUR else "sit"
                person.perform_activity("bedroom", pose, person.rng.sample_duration(20, 120))
            elif since_waking > self.waking_hours * HOUR:
                self._sleep(int(day))
            elif self._last_wash_day < day and since_waking < 3 * HOUR:
                self._last_wash_day = int(day)
                self._wash()
            elif (
                self._last_meal_index < meal_index
                and meal_index % 4 < 3
                and person.rng.bernoulli(0.5)
            ):
                self._last_meal_index = meal_index
                self._cook_and_eat()
            else:
                self.perform_pastime(
                    person.rng.choose_weighted(
                        self.activity_weights
                        | {"sit": self.activity_weights["sit"] * self.sitting_factor}
                    )
                )

    def perform_pastime(self, pastime: str) -> None:
        """Perform one key of `activity_weights`. The default case is housework."""
        person = self.person
        rng = self.person.rng
        rooms = list(person.building.parent_rooms)
        match pastime:
            case "sit":
                person.perform_activity(
                    rng.choose_weighted(self.seat_weights),
                    "sit",
                    rng.sample_duration(6, self.max_sitting_minutes),
                )
            case "phone":
                person.perform_activity(
                    rng.choose_weighted(self.seat_weights),
                    "sit",
                    rng.sample_duration(4, 40),
                    rng.uniform(1.5, 4),
                )
            case "nap":
                person.perform_activity(
                    rng.choice(["living", self.bedroom]), "sleep", rng.sample_duration(20, 90)
                )
            case "fetch":
                person.perform_activity("kitchen", "busy", rng.sample_duration(0.7, 8))
            case "toilet":
                person.perform_activity(
                    person.building.find_first_room("wc", "bathroom"),
                    "busy",
                    rng.sample_duration(1.5, 8),
                    0.6,
                )
            case "potter":
                for _ in range(rng.randint(1, 5)):
                    person.perform_activity(rng.choice(rooms), "busy", rng.sample_duration(0.3, 5))
            case _:
                max_minutes = rng.log_uniform(3, 15)
                for _ in range(rng.randint(3, 12)):
                    person.perform_activity(
                        rng.choice(rooms), "busy", rng.sample_duration(0.7, max_minutes), 1.3
                    )

    def _wash(self) -> None:
        person = self.person
        rng = self.person.rng
        person.perform_activity("bathroom", "busy", rng.sample_duration(5, 25))
        person.perform_activity("bedroom", "busy", rng.sample_duration(2, 12))

    def _cook_and_eat(self) -> None:
        person = self.person
        rng = self.person.rng
        for _ in range(rng.randint(1, 3)):
            person.perform_activity("kitchen", "busy", rng.sample_duration(3, 25))
            if rng.bernoulli(0.3):
                person.perform_activity(
                    rng.choice([self.dining_room, "living"]), "busy", rng.sample_duration(0.3, 3)
                )
        person.perform_activity(self.dining_room, "eat", rng.sample_duration(10, 35))
        person.perform_activity("kitchen", "busy", rng.sample_duration(2, 15))

    def _sleep(self, day: int) -> None:
        """Go to bed after a random delay, and sleep until morning with bathroom trips."""
        person = self.person
        rng = self.person.rng
        if self._last_sleep_day < day:
            self._last_sleep_day = day
            self.sitting_factor = rng.lognormvariate(0, 0.2 + self.irregularity / 4)
            bedtime = person.time + abs(rng.gauss(0, self.irregularity)) * HOUR
            while person.has_time and person.time < bedtime:
                self.perform_pastime(rng.choice(["sit", "sit", "fetch", "potter"]))
            self._wash()
        morning = (day + 1) * DAY + (
            self.wake_hour + 0.01 + abs(rng.gauss(0, self.irregularity))
        ) * HOUR
        while person.has_time and person.time < morning:
            person.perform_activity(
                self.bedroom, "sleep", min(morning - person.time, rng.sample_duration(90, 700))
            )
            if person.time < morning:
                person.perform_activity("bathroom", "busy", rng.sample_duration(2, 8), 0.6)
                if rng.bernoulli(0.1):
                    self.perform_pastime(rng.choice(["fetch", "sit"]))
