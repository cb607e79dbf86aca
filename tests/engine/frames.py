"""Constructed frames, for testing the stages after preprocessing."""

from datetime import UTC, datetime
import json

from visitor_detection.engine.config import Layout, Room
from visitor_detection.engine.preprocessing.frames import ONSET, MinuteFrame
from visitor_detection.engine.units import MINUTE

MONDAY = int(datetime(2026, 1, 5, tzinfo=UTC).timestamp())
HALL, LIVING, KITCHEN = range(3)


def build_layout(time_zone=UTC):
    names = ("hall", "living", "kitchen")
    rooms = tuple(Room(name, 2 * i + 1, (name,)) for i, name in enumerate(names))
    return Layout(rooms, ("door",), time_zone)


def build_frame(start, rooms=(), *, door=False, observed=True, watched=True, ignored=False):
    """Return a frame with an onset in each of `rooms`, 1 s apart. The door opens after 30 s."""
    return MinuteFrame(
        start,
        [(start + second, room, ONSET) for second, room in enumerate(rooms)],
        [start + 30] if door else [],
        [],
        sum(1 << room for room in set(rooms)),
        0,
        observed,
        watched,
        ignored,
        away=False,
    )


def list_frame_starts(first, last):
    return range(first, last, MINUTE)


def pick_rooms(start):
    """Return three rooms in a pseudo-random order that depends on `start`."""
    step = start // MINUTE
    return [step * step // 7 % 3, (step + step // 5) % 3, step % 3]


def round_trip_json(stored):
    """Return `stored` after a round trip through JSON."""
    return json.loads(json.dumps(stored, allow_nan=False))
