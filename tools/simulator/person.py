"""The rooms of a simulated home, and a person who moves through them."""

from dataclasses import dataclass, field
import math
from typing import NamedTuple

from .scenario import SimulationRandom

WALKING_RATE = 25.0


class Activity(NamedTuple):
    """An interval spent in one room. `rate` is in movements per minute."""

    room: str
    start: float
    end: float
    pose: str
    rate: float
    seat_index: int


@dataclass
class Building:
    """A tree of rooms, with the activities and door openings recorded in it.

    `parent_rooms` maps each room to the one it is entered from. `openings` holds `(door, opened,
    closed)`. Times are seconds since the first local midnight.
    """

    parent_rooms: dict[str, str]
    back_door: bool
    activities: list[Activity] = field(default_factory=list)
    openings: list[tuple[str, float, float]] = field(default_factory=list)

    @property
    def entrance(self) -> str:
        return next(iter(self.parent_rooms))

    def get_door_room(self, door: str) -> str:
        return self.entrance if door == "front" else "kitchen"

    def find_first_room(self, *rooms: str) -> str:
        """Return the first of `rooms` that exists in this building."""
        return next(room for room in rooms if room in self.parent_rooms)

    def get_adjacent_rooms(self, room: str) -> list[str]:
        return [
            other
            for other, parent in self.parent_rooms.items()
            if parent == room or other == self.parent_rooms[room]
        ]

    def find_route(self, start: str, end: str) -> list[str]:
        """Return the rooms from `start` to `end`, both included."""
        start_path = self._get_path_to_entrance(start)
        end_path = self._get_path_to_entrance(end)
        common_room = next(room for room in start_path if room in end_path)
        return (
            start_path[: start_path.index(common_room)]
            + end_path[end_path.index(common_room) :: -1]
        )

    def _get_path_to_entrance(self, room: str) -> list[str]:
        return [room, *self._get_path_to_entrance(self.parent_rooms[room])] if room else []


class Person:
    """An agent with its own clock, `time`. Activities are truncated at `deadline`."""

    def __init__(self, building: Building, rng: SimulationRandom, time: float) -> None:
        self.building = building
        self.rng = rng
        self.time = time
        self.room = building.entrance
        self.deadline = math.inf
        self.seat_index = rng.randrange(12)
        self.seconds_per_room = rng.log_uniform(2.5, 9)
        self.rates = {
            "sleep": rng.log_uniform(0.02, 0.15),
            "sit": rng.log_uniform(0.2, 1.0),
            "eat": rng.log_uniform(0.7, 2.5),
            "busy": rng.log_uniform(2.5, 9),
        }
        self.rate_sigma = rng.uniform(0.1, 0.5)

    @property
    def has_time(self) -> bool:
        return self.time < self.deadline

    def move_to(self, room: str) -> None:
        if room != self.room:
            for route_room in self.building.find_route(self.room, room):
                self._record_activity(
                    route_room,
                    self.seconds_per_room * self.rng.uniform(0.5, 1.5),
                    "walk",
                    WALKING_RATE,
                )
            self.room = room

    def perform_activity(
        self, room: str, pose: str, seconds: float, rate_factor: float = 1
    ) -> None:
        """Walk to `room` and stay for `seconds`, at `rate_factor` times the pose's rate."""
        if not self.has_time:
            return
        self.move_to(room)
        if pose == "sit" and self.rng.bernoulli(0.15):
            self.seat_index += 1
        rate = self.rates[pose] * rate_factor * self.rng.lognormvariate(0, self.rate_sigma)
        self._record_activity(room, max(1, min(seconds, self.deadline - self.time)), pose, rate)

    def stand(self, seconds: float) -> None:
        self._record_activity(self.room, seconds, "stand", self.rates["busy"] * 1.5)

    def open_door(self, door: str = "front", seconds: float | None = None) -> float:
        """Walk to `door`, open it for `seconds`, and return the time at which it opened."""
        self.move_to(self.building.get_door_room(door))
        opened_at = self.time
        seconds = seconds or self.rng.log_uniform(3, 45)
        self.building.openings.append((door, opened_at, opened_at + seconds))
        self._record_activity(self.room, min(seconds, 60), "walk", WALKING_RATE / 2)
        return opened_at

    def _record_activity(self, room: str, seconds: float, pose: str, rate: float) -> None:
        self.building.activities.append(
            Activity(room, self.time, self.time + seconds, pose, rate, self.seat_index)
        )
        self.time += seconds
