"""The rooms and sensors of one dwelling."""

from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property
from typing import NamedTuple

MAX_ROOMS = 50
MAX_SENSORS = 500
MAX_RESIDENTS = 6
VACUUM_ACTIVE_STATES = ("cleaning", "returning")
"""The states of a vacuum entity that count as on."""


@dataclass(frozen=True)
class Room:
    """A room. `code` is an odd number that identifies it in entropies and in the model state."""

    name: str
    code: int
    sensors: tuple[str, ...]


class KnownVisitorSource(NamedTuple):
    """A source for a known visitor: a phone that is on while present, or a tag when scanned."""

    key: str
    name: str


@dataclass(frozen=True)
class Layout:
    """The sources of a dwelling. Each is identified by a key, which is any stable string."""

    rooms: tuple[Room, ...]
    doors: tuple[str, ...]
    """The contact sensors and locks of the entrances."""
    time_zone: tzinfo
    ignore_sources: tuple[str, ...] = ()
    """Sources that are on while motion must be ignored, such as a robot vacuum."""
    persons: tuple[str, ...] = ()
    """For some or all residents, a source that is on while the resident is reported away."""
    resident_count: int = 1
    locks: tuple[str, ...] = ()
    """The subset of `doors` that are locks, which are on while unlocked."""
    doorbells: tuple[str, ...] = ()
    counters: tuple[str, ...] = ()
    """Sources that each report the number of people in a part of the home."""
    known_visitors: tuple[KnownVisitorSource, ...] = ()

    @cached_property
    def sensors(self) -> tuple[str, ...]:
        """Return the keys of the motion sensors, in the order of their sensor indexes."""
        return tuple(sensor for room in self.rooms for sensor in room.sensors)

    @cached_property
    def sensor_room_indexes(self) -> tuple[int, ...]:
        """Return the index in `rooms` for each motion sensor."""
        return tuple(index for index, room in enumerate(self.rooms) for _ in room.sensors)

    @cached_property
    def sources(self) -> tuple[str, ...]:
        """Return the keys of all sources."""
        devices = (*self.doorbells, *self.counters, *(guest.key for guest in self.known_visitors))
        return (*self.sensors, *self.doors, *self.ignore_sources, *self.persons, *devices)
