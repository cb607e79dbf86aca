"""Converts the raw state changes of possibly faulty sensors to batches of one-minute frames."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterable
from operator import itemgetter

from ..config import Layout
from ..units import HOUR, MINUTE, JsonObject
from .bursts import LOOKAHEAD, StateBurstFilter, find_burst_candidates
from .devices import DeviceTracker
from .false_openings import MAX_DURATION
from .faults import Fault
from .frames import (
    JAMMED,
    LOST,
    OFF,
    ONSET,
    RESUMED,
    UNLATCHED,
    BatchBuilder,
    Change,
    FrameBatch,
    Reading,
    SensorTiming,
)
from .health import HealthMonitor
from .inactivity import STALL_CHECK_INTERVAL
from .persistence import PersistentState
from .repeated_openings import MOTION_WINDOW
from .sources import CHATTER_RECOVERY_TIME, SourceState

__all__ = ["LOOKAHEAD", "Preprocessor"]

MAX_CHANGES_PER_MINUTE = 120
"""A source with more changes in one frame counts as unavailable."""
_RECONNECT_SECONDS = 10
_UNKNOWN_SOURCE = (0, None)
_get_time = itemgetter(0)


class Preprocessor:
    """Tracks the state of each source, and decides which of its changes are real events.

    The filters are sequential, so this stage loops over the changes. Runs of idle frames are
    emitted without processing each of them.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.sources = {key: SourceState() for key in layout.sources}
        self._indexed_sources = {
            key: (index, source) for index, (key, source) in enumerate(self.sources.items())
        }
        self._motion_sensors = [self.sources[key] for key in layout.sensors]
        self._ignore_sources = [self.sources[key] for key in layout.ignore_sources]
        self._room_masks = [1 << room for room in layout.sensor_room_indexes]
        self._room_indices = dict(zip(layout.sensors, layout.sensor_room_indexes, strict=True))
        self._devices = DeviceTracker(layout)
        self._health = HealthMonitor(layout, self.sources)
        self._inactivity = self._health.inactivity
        self._bursts = StateBurstFilter()
        self._sampling_doors: list[str] = []
        """The doors whose last opening may still be confirmed by an onset."""
        self._is_muted = False
        self._is_excluded = False
        self._active_sensors: dict[int, SourceState] = {}
        """The motion sensors that count as on, by index."""
        self._chattering_sensors: list[SourceState] = []
        self._timing: tuple[SensorTiming, ...] | None = None
        """The cached timing of the motion sensors. None if it may have changed."""

    @property
    def readings(self) -> dict[str, Reading]:
        """The latest processed reading of each source."""
        return {key: source.state for key, source in self.sources.items()} | self._devices.readings

    def transform(
        self,
        changes: list[Change],
        start: int,
        end: int,
        excluded: bool = False,
        on_hour: Callable[[int], None] | None = None,
    ) -> FrameBatch:
        """Return the frames from `start` to `end`, or up to one that reveals missing data.

        `changes` are sorted by time and reach `LOOKAHEAD` seconds beyond `end`. Those before
        `start` update the state only, and so do all if the frames are `excluded` by a pause or an
        erasure. `on_hour` is called with the frame's start before each hourly health update.
        """
        health = self._health
        output = BatchBuilder(start, end, changes)
        times = list(map(_get_time, changes))
        burst_frames = set() if excluded else self._find_burst_frames(changes, start)
        first = recorded = 0
        while start < end and output.missing_since is None:
            last = bisect_left(times, start + MINUTE, first)
            frame_changes = changes[first:last]
            if last - first > MAX_CHANGES_PER_MINUTE:
                frame_changes = _mark_flapping_unavailable(frame_changes)
            if start // HOUR != health.activity.hour:
                if on_hour is not None:
                    on_hour(start)
                self._devices.update_hourly(start, health.activity.motion_minutes)
                health.update_hourly(start)
                self._timing = None
            if frame_changes and start in burst_frames:
                self._bursts.record_changes(changes[recorded:first], self._room_indices)
                recorded = first
                lookahead = changes[last : bisect_left(times, start + MINUTE + LOOKAHEAD, last)]
                self._bursts.detect_burst(
                    frame_changes + lookahead, self._room_indices, len(self._layout.rooms)
                )
            is_idle = self._process_frame(output, start, frame_changes, excluded)
            first = last
            start += MINUTE
            if is_idle and output.missing_since is None:
                next_change = int(times[last] // MINUTE) * MINUTE if last < len(times) else end
                start = min(end, next_change, start + -start % STALL_CHECK_INTERVAL)
        if not excluded:
            self._bursts.record_changes(changes[recorded:first], self._room_indices)
        return output.build(start)

    def _find_burst_frames(self, changes: list[Change], start: int) -> set[int]:
        """Return the start times of the frames that may see a burst, in or just after them."""
        candidates = find_burst_candidates(changes, self._room_indices, len(self._layout.rooms))
        return {
            max(start, int((time - offset) // MINUTE) * MINUTE)
            for time in candidates
            for offset in (0, LOOKAHEAD)
        }

    def _process_frame(
        self, output: BatchBuilder, start: int, changes: list[Change], excluded: bool
    ) -> bool:
        """Process one frame. Return whether its status repeats until the next change or check."""
        health = self._health
        devices = self._devices
        output.active_rooms = 0
        if excluded or self._is_muted or self._ignore_sources:
            self._update_muting(output, start, excluded)
        if self._chattering_sensors:
            self._recover_chattering_sensors(start)
        if self._active_sensors:
            self._expire_stuck_sensors(output, start)
        if changes:
            self._process_changes(output, start, changes, excluded)
        if self._timing is None:
            self._timing = tuple(
                SensorTiming(sensor.hold, sensor.stuck_on_timeout)
                for sensor in self._motion_sensors
            )
        if excluded:
            self._inactivity.reset()
            devices.process_excluded_frame(changes)
            output.add_frame(start, (0, 0.0, 0.0, False, False, False, False), self._timing)
            return not self._chattering_sensors
        if devices.readings:
            openings = output.openings[bisect_left(output.openings, start) :]
            frame = devices.process_frame(start, changes, openings, self._bursts.interval)
            output.add_devices(start, frame.observations, frame.rings, frame.resident_returned)
        away = devices.residents_at_home == 0
        output.missing_since = health.add_frame(start, output.active_rooms, self._is_muted, away)
        observed = (
            health.has_enough_coverage
            and not self._inactivity.is_stalled
            and output.missing_since is None
        )
        status = (
            health.unmonitored_rooms,
            health.room_coverage if observed else 0.0,
            health.door_coverage if observed else 0.0,
            observed,
            self._is_muted,
            away,
            devices.residents_at_home > 1,
        )
        output.add_frame(start, status, self._timing)
        return not (
            self._active_sensors
            or (changes and self._ignore_sources)
            or self._chattering_sensors
            or devices.active
            or health.is_stale
            or self._inactivity.pending_interval
        )

    def _process_changes(
        self, output: BatchBuilder, start: int, changes: list[Change], excluded: bool
    ) -> None:
        """Apply the changes of one frame. This is the hot loop of a replay."""
        indexed_sources = self._indexed_sources
        motion_count = len(self._motion_sensors)
        burst_start, burst_end = self._bursts.interval
        locks = self._health.entrances.locks
        for time, key, reading in changes:
            index, source = indexed_sources.get(key, _UNKNOWN_SOURCE)
            state = reading if reading is None else bool(reading)
            if locks and key in locks:
                is_event = not (excluded or time < start or burst_start <= time <= burst_end)
                state = self._process_lock_reading(output, (time, key, reading), is_event)
            if source is None or state is source.state:
                continue
            if (
                state is None
                or source.state is None
                or excluded
                or time < start
                or time <= source.distrusted_until
                or burst_start <= time <= burst_end
            ):
                self._process_state_update(output, start, (start if excluded else time, key, state))
                continue
            previous_duration = time - source.last_change_time
            source.state = state
            source.last_change_time = source.last_transition_time = time
            if source.out_of_order:
                source.out_of_order = False
                self._health.is_stale = True
            if index < motion_count:
                self._process_motion(output, index, source, previous_duration)
            elif key in self._health.doors:
                self._process_door(output, key, previous_duration)
        if self._inactivity.departure.last_motion_time >= start:
            self._health.activity.motion_minutes += 1

    def _process_lock_reading(
        self, output: BatchBuilder, change: Change, is_event: bool
    ) -> bool | None:
        """Handle a jam or an unlatching, and return whether the lock is unlocked.

        A jammed lock counts as locked, so that a later `unlocked` is an opening.
        """
        time, key, reading = change
        entrances = self._health.entrances
        lock = entrances.locks[key]
        source = self.sources[key]
        lock.set_jammed(reading == JAMMED)
        self._health.is_stale = True
        if reading == UNLATCHED and source.state and is_event and time > source.distrusted_until:
            entrances.expire_unlockings(time)
            if lock.classify_unlatching(source, time) and key in entrances.get_active_doors():
                self._emit_door_event(output, key, time, not self._withhold_opening(key, time))
        return None if reading is None else bool(reading) and not lock.is_jammed

    def _process_motion(
        self, output: BatchBuilder, index: int, sensor: SourceState, previous_duration: float
    ) -> None:
        """Emit the edge for a trusted transition of a motion sensor."""
        time = sensor.last_change_time
        self._inactivity.add_activity(time)
        if self._is_muted or sensor.chatter.detected_at:
            return
        if not sensor.state:
            if previous_duration >= 0 and sensor.add_duration(previous_duration):
                self._timing = None
            if self._active_sensors.pop(index, None):
                output.edge_values += (time, index, OFF)
        elif sensor.chatter.add_gap(time, previous_duration, sensor.hours_known):
            sensor.chatter.mark_detected(time)
            self._chattering_sensors.append(sensor)
            self._health.is_stale = True
        else:
            room_mask = self._room_masks[index]
            self._active_sensors[index] = sensor
            output.active_rooms |= room_mask
            output.edge_values += (time, index, ONSET)
            if self._sampling_doors:
                self._confirm_openings(output, time, room_mask)
            self._inactivity.departure.add_onset(time, room_mask)

    def _withhold_opening(self, key: str, time: float) -> bool:
        """Pass an opening to the repeat filter, and return whether it must wait for motion."""
        health = self._health
        active_rooms = 0
        for sensor, room_mask in zip(self._motion_sensors, self._room_masks, strict=True):
            if sensor.state or time - sensor.last_change_time + sensor.hold <= MOTION_WINDOW:
                active_rooms |= room_mask * sensor.is_working
        is_unmonitored = self._is_muted or self._inactivity.is_stalled
        unmonitored_rooms = -1 if is_unmonitored else health.find_unmonitored_rooms()
        repeats = health.doors[key].repeats
        repeats.finish_sample(time, len(health.rooms))
        self._sampling_doors = list(health.doors)
        return repeats.add_opening(time, active_rooms, unmonitored_rooms)

    def _confirm_openings(self, output: BatchBuilder, time: float, room_mask: int) -> None:
        """Emit, at `time`, the withheld openings that an onset in `room_mask` confirms."""
        for key in list(self._sampling_doors):
            door = self._health.doors[key]
            if door.repeats.add_onset(time, room_mask):
                door.is_falsely_open = False
                self._emit_door_event(output, key, time, is_opening=True)
            elif time - door.repeats.last_opening_time > MOTION_WINDOW:
                self._sampling_doors.remove(key)

    def _process_door(self, output: BatchBuilder, key: str, previous_duration: float) -> None:
        """Emit the opening or closing for a trusted transition of a contact or a lock."""
        time = self.sources[key].last_change_time
        self._health.is_stale = True
        first = bisect_right(output.changes, time, key=_get_time)
        last = bisect_left(output.changes, time + MAX_DURATION, first, key=_get_time)
        later_times = (change[0] for change in output.changes[first:last] if change[1] == key)
        duration = round(next(later_times, time + MAX_DURATION) - time)
        entrances = self._health.entrances
        is_opening, is_closing = entrances.classify_change(key, previous_duration, duration)
        if is_opening and not is_closing and self._withhold_opening(key, time):
            self._health.doors[key].is_falsely_open = True
        else:
            self._emit_door_event(output, key, time, is_opening, is_closing)

    def _emit_door_event(
        self,
        output: BatchBuilder,
        key: str,
        time: float,
        is_opening: bool,
        is_closing: bool = False,
    ) -> None:
        """Add an opening, a closing or both to `output`, and count them as activity."""
        if is_opening:
            output.openings.append(time)
            output.opening_doors.append(self._layout.doors.index(key))
        if is_closing:
            output.closings.append(time)
        if is_opening or is_closing:
            # The door may be on another hub than the motion sensors, so it cannot end a stall.
            if not self._inactivity.is_stalled:
                self._inactivity.add_activity(time)
            self._inactivity.departure.add_door_event(time, is_opening)

    def _process_state_update(
        self, output: BatchBuilder, start: int, change: tuple[float, str, bool | None]
    ) -> None:
        """Apply a change that is no event. It can still start or end a sensor's on time."""
        time, key, state = change
        index, source = self._indexed_sources[key]
        previous_state = source.state
        if previous_state is None or state is None:
            self._health.is_stale = True
            if previous_state is None and source.last_change_time > 0:
                source.distrusted_until = time + _RECONNECT_SECONDS
                self._bursts.reconnect_time = time
        else:
            source.last_transition_time = time
            self._health.is_stale |= source.out_of_order or key in self._health.doors
            source.out_of_order = False
        source.state = state
        source.last_change_time = time
        if index in self._active_sensors:
            kind = OFF if state is False and time >= start else LOST
            self._deactivate_sensor(output, index, max(time, start), kind)
        elif previous_state is None and index < len(self._motion_sensors):
            self._resume_sensor(output, index, max(time, start))

    def _expire_stuck_sensors(self, output: BatchBuilder, start: int) -> None:
        """Deactivate the sensors that are stuck on, and mark the rooms of the others active."""
        for index, sensor in list(self._active_sensors.items()):
            if start - sensor.last_change_time > sensor.stuck_on_timeout:
                self._deactivate_sensor(output, index, start, LOST)
                sensor.out_of_order = self._health.is_stale = True
            else:
                output.active_rooms |= self._room_masks[index]

    def _recover_chattering_sensors(self, now: int) -> None:
        for sensor in list(self._chattering_sensors):
            if sensor.state is False and now - sensor.last_change_time > CHATTER_RECOVERY_TIME:
                sensor.chatter.mark_recovered(sensor.last_change_time)
                self._health.is_stale = True
                self._chattering_sensors.remove(sensor)

    def _update_muting(self, output: BatchBuilder, start: int, excluded: bool) -> None:
        """Mute motion while frames are excluded or an ignore source is on."""
        was_excluded = self._is_excluded
        self._is_excluded = excluded
        is_muted = excluded or any(source.state for source in self._ignore_sources)
        if is_muted is self._is_muted:
            return
        self._is_muted = is_muted
        for index in range(len(self._motion_sensors)):
            if index in self._active_sensors:
                self._deactivate_sensor(output, index, start, LOST)
            elif not was_excluded:  # Resuming would reveal motion in the excluded time.
                self._resume_sensor(output, index, start)

    def _resume_sensor(self, output: BatchBuilder, index: int, time: float) -> None:
        """Count a sensor as on from `time` if it is on and usable, without an onset."""
        sensor = self._motion_sensors[index]
        is_recent = time - sensor.last_change_time <= sensor.stuck_on_timeout
        if sensor.state and is_recent and sensor.is_working and not self._is_muted:
            self._active_sensors[index] = sensor
            output.active_rooms |= self._room_masks[index]
            output.edge_values += (time, index, RESUMED)

    def _deactivate_sensor(self, output: BatchBuilder, index: int, time: float, kind: int) -> None:
        del self._active_sensors[index]
        output.edge_values += (time, index, kind)

    def is_resumed_by(self, changes: Iterable[Change]) -> bool:
        """Return whether the unprocessed `changes` make most motion sensors available again."""
        if self._inactivity.is_stalled or self._health.has_enough_coverage:
            return False
        readings = {key: reading for _, key, reading in changes}
        resumed_count = sum(
            self.sources[key].state is None and readings.get(key) is not None
            for key in self._layout.sensors
        )
        return 2 * resumed_count > len(self._motion_sensors)

    def get_faults(self, now: float) -> list[Fault]:
        """Return the faults that have lasted long enough to report."""
        return [*self._health.get_faults(now), *self._devices.iter_faults()]

    def erase_range(self, start: float, end: float) -> None:
        """Erase every timestamp in [start, end], and the names that locks reported."""
        self._erase_times(start, end, start)
        self._devices.erase_lock_names()

    def expire(self, cutoff: float) -> None:
        """Erase every timestamp before `cutoff`."""
        self._erase_times(0, cutoff, cutoff)

    def _erase_times(self, start: float, end: float, replacement: float) -> None:
        for group in self._get_state_groups().values():
            for state in group.values():
                state.erase_range(start, end, replacement)
        self._devices.drop_observations(start, end)
        self._health.is_stale = True

    def _get_state_groups(self) -> dict[str, dict[str, PersistentState]]:
        """Return all filter state, under keys that survive a change of layout."""
        health = self._health
        rooms = zip(self._layout.rooms, health.rooms, strict=True)
        return {
            "sources": dict(self.sources),
            "doors": dict(health.doors),
            "device_health": {**self._devices.phones, **self._devices.counters},
            "rooms": {str(room.code): usage for room, usage in rooms},
            "filters": {
                "bursts": self._bursts,
                "inactivity": health.inactivity,
                "activity": health.activity,
            },
        }

    def serialize(self) -> JsonObject:
        """Serialize the state."""
        return {
            **{
                name: {key: state.serialize() for key, state in group.items()}
                for name, group in self._get_state_groups().items()
            },
            "active_sensors": [self._layout.sensors[index] for index in self._active_sensors],
            "devices": self._devices.serialize(),
            "is_muted": self._is_muted,
            "is_excluded": self._is_excluded,
        }

    def restore(self, stored: JsonObject) -> None:
        """Restore the state. A source or room that is not in `stored` keeps its defaults."""
        for name, group in self._get_state_groups().items():
            for key, state in group.items():
                state.restore(stored.get(name, {}).get(key, {}))
        self._devices.restore(stored["devices"])
        self._active_sensors = dict(
            self._indexed_sources[key]
            for key in stored["active_sensors"]
            if key in self._room_indices
        )
        self._chattering_sensors = [
            sensor for sensor in self._motion_sensors if sensor.chatter.detected_at
        ]
        self._sampling_doors = list(self._health.doors)
        self._is_muted = stored["is_muted"]
        self._is_excluded = stored["is_excluded"]
        self._health.is_stale = True
        self._timing = None


def _mark_flapping_unavailable(changes: list[Change]) -> list[Change]:
    """Replace the readings of the sources that exceed `MAX_CHANGES_PER_MINUTE` with None."""
    counts = Counter(key for _, key, _ in changes)
    return [
        (time, key, None if counts[key] > MAX_CHANGES_PER_MINUTE else reading)
        for time, key, reading in changes
    ]
