"""The room and door coverage of a home, and the faults of its sources."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import reduce
import math
from operator import or_
from typing import ClassVar

from ..config import Layout
from ..units import HOUR, MINUTE
from .doors import DoorState, Entrances, LockState
from .faults import Fault, FaultKind
from .inactivity import InactivityMonitor
from .persistence import PersistentState
from .sources import SourceState

_MIN_OBSERVED_COVERAGE = 0.02
_MIN_COVERAGE_FOR_DOOR_CHECK = 0.75
_MIN_COVERAGE_FOR_USAGE = 0.6
_MAX_IGNORE_DURATION = 4 * HOUR
_DAYTIME_HOURS = range(8, 21)
_HOURLY_USAGE_DECAY = 0.997
_PRIOR_HOURS = 3
_PRIOR_MINUTES = 12
_USAGE_EXPONENT = 1.5
"""Visitors stay in the most used rooms, more than in proportion to their use."""


@dataclass(slots=True)
class RoomUsage(PersistentState):
    """A room's active minutes in the daytime hours in which it was monitored and the home used."""

    minutes: float = 0.0
    hours: float = 0.0

    @property
    def weight(self) -> float:
        rate = (self.minutes + _PRIOR_MINUTES) / (self.hours + _PRIOR_HOURS)
        return math.pow(rate, _USAGE_EXPONENT)


@dataclass(slots=True)
class HourlyActivity(PersistentState):
    """The motion since the last hourly update."""

    TIME_FIELDS: ClassVar = ("last_active_time",)

    hour: int = 0
    """Hours since the epoch."""
    motion_minutes: int = 0
    """The number of frames with an onset."""
    active_rooms: list[int] = field(default_factory=list)
    """The room mask of each frame with an active room."""
    last_active_time: float = 0.0


class HealthMonitor:
    """Computes the coverage from the sources' states, and updates their statistics hourly."""

    def __init__(self, layout: Layout, sources: Mapping[str, SourceState]) -> None:
        self._layout = layout
        self._sources = sources
        self._motion_sensors = [sources[key] for key in layout.sensors]
        self.doors = {
            key: LockState() if key in layout.locks else DoorState() for key in layout.doors
        }
        self.entrances = Entrances(self.doors, sources)
        self.rooms = [RoomUsage() for _ in layout.rooms]
        self.inactivity = InactivityMonitor()
        self.activity = HourlyActivity()
        self.is_stale = True
        """Set this when a source starts or stops working, or a door changes."""
        self.room_coverage = 0.0
        self.door_coverage = 0.0
        self.unmonitored_rooms = 0
        self.has_enough_coverage = False
        self._has_reliable_doors = False

    def update_hourly(self, now: int) -> None:
        """Update the statistics of all sources and rooms from the activity of the past hour."""
        activity = self.activity
        minutes = activity.motion_minutes
        is_single_room = reduce(or_, activity.active_rooms, 0).bit_count() <= 1
        last_door_time = self.inactivity.departure.last_door_time
        for sensor in self._motion_sensors:
            is_sedentary = is_single_room and last_door_time < sensor.last_transition_time
            sensor.update_hourly(now, minutes, is_sedentary)
        for key, door in self.doors.items():
            self._sources[key].update_hourly(now, minutes)
            door.update_hourly(self._sources[key], now, minutes)
            door.repeats.finish_sample(now, len(self.rooms))
        self.entrances.expire_unlockings(now)
        self.inactivity.update_hourly()
        local_hour = datetime.fromtimestamp(now - HOUR, self._layout.time_zone).hour
        if minutes and local_hour in _DAYTIME_HOURS:
            self._update_room_usage()
        activity.hour = now // HOUR
        activity.motion_minutes = 0
        activity.active_rooms = []
        self.is_stale = True

    def add_frame(self, start: int, active_rooms: int, ignored: bool, away: bool) -> float | None:
        """Update the coverage for a frame. Return the start of newly detected missing data."""
        inactivity = self.inactivity
        if active_rooms:
            self.activity.active_rooms.append(active_rooms)
            self.activity.last_active_time = start
        if self.is_stale:
            self._update_coverage(start)
            self._update_opening_counts(start, ignored)
        if inactivity.last_activity_time >= start:
            inactivity.room_coverage = self.room_coverage
        if self.has_enough_coverage and not away:
            return inactivity.detect_stall(
                start, self._has_reliable_doors, self._motion_sensors, self._layout.time_zone
            )
        inactivity.reset()
        return None

    def get_faults(self, now: float) -> list[Fault]:
        faults = []
        if self.inactivity.has_fault(now):
            faults.append(Fault(FaultKind.STALLED, None, self.inactivity.last_activity_time))
        for key, sensor in zip(self._layout.sensors, self._motion_sensors, strict=True):
            if sensor.chatter.has_fault(now):
                faults.append(Fault(FaultKind.CHATTERING, key, sensor.chatter.detected_at))
            elif sensor.is_silent(now):
                faults.append(Fault(FaultKind.SILENT, key, sensor.last_transition_time))
        max_weight = max((door.weight for door in self.doors.values()), default=0)
        for key, door in self.doors.items():
            faults += door.iter_faults(key, self._sources[key], now, door.weight < max_weight / 2)
        for key in self._layout.ignore_sources:
            source = self._sources[key]
            if source.state and now - source.last_change_time > _MAX_IGNORE_DURATION:
                faults.append(Fault(FaultKind.IGNORING, key, source.last_change_time))
        return faults

    def _update_coverage(self, now: float) -> None:
        self.unmonitored_rooms = self.find_unmonitored_rooms()
        self.room_coverage = self._compute_room_coverage(self.unmonitored_rooms)
        monitored_count = len(self.rooms) - self.unmonitored_rooms.bit_count()
        min_coverage = _MIN_OBSERVED_COVERAGE if monitored_count > 1 else 0.5
        self.has_enough_coverage = self.room_coverage >= min_coverage
        total_weight = reported_weight = 0.0
        self.is_stale = has_false_openings = False
        for key, door in self.entrances.get_active_doors().items():
            total_weight += door.weight
            if door.is_monitored(self._sources[key], now):
                reported_weight += door.weight * door.reported_fraction
                has_false_openings |= bool(door.false_openings.detected_at)
                # An open door becomes unmonitored after a timeout, without any change.
                self.is_stale |= door.is_open(self._sources[key])
        self.door_coverage = reported_weight / total_weight if total_weight else 0.0
        self._has_reliable_doors = self.door_coverage >= 0.75 and not has_false_openings

    def find_unmonitored_rooms(self) -> int:
        """Return the mask of the rooms without a working sensor."""
        mask = (1 << len(self.rooms)) - 1
        for sensor, room in zip(
            self._motion_sensors, self._layout.sensor_room_indexes, strict=True
        ):
            if sensor.is_working:
                mask &= ~(1 << room)
        return mask

    def _compute_room_coverage(self, unmonitored_rooms: int) -> float:
        """Return the monitored fraction of the rooms, weighted by usage."""
        if not unmonitored_rooms:
            return 1.0
        weights = [room.weight for room in self.rooms]
        monitored = (weight for i, weight in enumerate(weights) if not unmonitored_rooms >> i & 1)
        return sum(monitored) / sum(weights)

    def _update_room_usage(self) -> None:
        """Divide each active minute among its rooms. An unmonitored room keeps its weight."""
        unmonitored_rooms = self.find_unmonitored_rooms()
        if self._compute_room_coverage(unmonitored_rooms) < _MIN_COVERAGE_FOR_USAGE:
            return
        counts = Counter(self.activity.active_rooms)
        shares = [(mask, count / mask.bit_count()) for mask, count in counts.items()]
        for index, room in enumerate(self.rooms):
            if not unmonitored_rooms >> index & 1:
                minutes = sum(share for mask, share in shares if mask >> index & 1)
                room.minutes = _HOURLY_USAGE_DECAY * room.minutes + minutes
                room.hours = _HOURLY_USAGE_DECAY * room.hours + 1

    def _update_opening_counts(self, start: int, ignored: bool) -> None:
        is_monitored = self.room_coverage >= _MIN_COVERAGE_FOR_DOOR_CHECK and not (
            ignored or self.inactivity.is_stalled
        )
        without_motion = self.activity.last_active_time < start - 2 * MINUTE
        for door in self.doors.values():
            self.is_stale |= door.false_openings.update_counts(without_motion, is_monitored)
