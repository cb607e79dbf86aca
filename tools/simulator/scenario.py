"""The parameters of a simulation, and its random number generator."""

from dataclasses import dataclass
import math
from random import Random

# Each floor plan maps a room to the one it is entered from. The first room has the front door.
FLOOR_PLANS = {
    "flat": {
        "hall": "",
        "living": "hall",
        "kitchen": "hall",
        "bedroom": "hall",
        "bathroom": "hall",
    },
    "studio": {"living": "", "kitchen": "living", "bedroom": "living", "bathroom": "bedroom"},
    "open-plan": {
        "hall": "",
        "living": "hall",
        "dining": "living",
        "kitchen": "dining",
        "bedroom": "hall",
        "bathroom": "hall",
    },
    "railway": {
        "hall": "",
        "living": "hall",
        "kitchen": "living",
        "bedroom": "kitchen",
        "bathroom": "bedroom",
    },
    "bungalow": {
        "hall": "",
        "living": "hall",
        "kitchen": "hall",
        "dining": "kitchen",
        "bedroom": "hall",
        "bathroom": "hall",
        "guest": "hall",
    },
    "house": {
        "hall": "",
        "living": "hall",
        "dining": "living",
        "kitchen": "hall",
        "wc": "hall",
        "landing": "hall",
        "bedroom": "landing",
        "bathroom": "landing",
        "study": "landing",
        "guest": "landing",
    },
}
SENSOR_KINDS = ("fast", "medium", "slow", "very-slow", "mixed", "objects")
RESIDENT_PROFILES = ("active", "frail", "bedbound", "wanderer")


@dataclass(frozen=True)
class Scenario:
    """The parameters of a simulated home. `sensor_count` is a minimum number of sensors."""

    seed: int = 1
    days: float = 14
    start: float = 1_767_222_000
    time_zone: str = "Europe/Berlin"
    floor_plan: str = "flat"
    sensors: str = "medium"
    sensor_count: int | None = None
    unmonitored_room_probability: float = 0
    """The probability that a room has no sensor."""
    door: bool = True
    carer_visits: int = 2
    other_visits: float = 0.6
    """The mean number of visits a day, excluding the carer's."""
    pet: bool = False
    vacuum: bool = False
    faults: bool = False
    resident: str = "active"
    planned_visits: int = 0
    """The number of planned care visits a day, up to 4. They replace `carer_visits`."""
    side_door_probability: float = 0
    """The fraction of planned visits that use a door without a sensor."""
    monitored_rooms: tuple[str, ...] = ()
    """If given, only these rooms have sensors."""
    relative_arrival_day: int | None = None
    """The day on which a relative comes to stay for a week."""
    long_openings_per_day: float = 0
    """The mean number of times a day that the front door is left open for hours."""
    night_outing_probability: float = 0
    """The probability that the resident goes out in a night."""
    door_routines: bool = False
    """Whether the resident opens the door each morning, has breakfast, and usually goes out."""
    bursty: bool = False
    """Whether movements are clustered, and PIRs detect few of a seated person's."""
    partner: str | None = None
    """The profile of a second resident: `works`, `retired`, or None for no partner."""
    phones: bool = False
    """Whether both residents have a `person` entity."""


class SimulationRandom(Random):
    """A `Random` with the additional distributions that the simulator uses."""

    def bernoulli(self, probability: float) -> bool:
        return self.random() < probability

    def log_uniform(self, low: float, high: float) -> float:
        """Return a value between `low` and `high` whose logarithm is uniformly distributed."""
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def sample_duration(self, low: float, high: float) -> float:
        """Return a log-uniform duration in seconds, between `low` and `high` minutes."""
        return 60 * self.log_uniform(low, high)

    def choose_weighted(self, weights: dict[str, float]) -> str:
        return self.choices(list(weights), list(weights.values()))[0]

    def poisson(self, mean: float) -> int:
        """Return a Poisson-distributed count."""
        count = 0
        total = self.expovariate(1)
        while total < mean:
            count = count + 1
            total = total + self.expovariate(1)
        return count
