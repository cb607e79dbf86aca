"""Converts batches of one-minute input frames into the detector's two-minute frames."""

from dataclasses import dataclass, field, replace
from datetime import datetime
import math
from typing import NamedTuple

import numpy as np

from ...config import Layout
from ...preprocessing.frames import EDGE_DTYPE, ONSET, RESUMED, FrameBatch
from ...units import HOUR, MINUTE
from .features import add_hold_margin
from .frames import (
    BIN_SECONDS,
    BYTE_SCALE,
    CONTEXT_FRAMES,
    DOOR_FLAGS_SHIFT,
    FRAME_SECONDS,
    MAX_FRAME_COUNT,
    NO_CLOSING,
    ONSET_BIT,
    SLOTS_PER_DAY,
    SLOTS_PER_WEEK,
    Activity,
    Array,
    Frames,
    MotionFlag,
    OpeningType,
    Residents,
    build_frame_dtype,
)

CLOSING = -1
"""The door index of a door event that is a closing."""

_DOOR_MARGIN = 45
"""Seconds within which motion belongs to a door event, and after which an opening is long."""
_MAX_BRIEF_OPENING = 20
_ONSET_BEFORE_SECONDS = 20
_ONSET_AFTER_SECONDS = 15
_LATCH_SECONDS = 10 * MINUTE
_HOUR_FRAMES = HOUR // FRAME_SECONDS
_MIN_ONSET_FRAMES = 4
"""An hour with onsets in fewer frames is quiet."""
_UNOBSERVED_MINUTE = [0.0] * 5


@dataclass
class FrameBuilderState:
    """The input that is not yet part of a frame, and the counters that span frames."""

    next_frame: int = 0
    """The number of the next frame to build."""
    minutes: list[list[float]] = field(default_factory=list)
    """From that frame on: observed, room coverage, door coverage, away, several residents."""
    edges: list[tuple[float, str, int]] = field(default_factory=list)
    """Time, sensor key and kind. Includes the earlier edge of each sensor that is still on."""
    door_events: list[tuple[float, int]] = field(default_factory=list)
    """Time, and door index or `CLOSING`. Includes the last earlier event, if it is recent."""
    last_edge_time: float = 0
    """Before the next frame. 0 unless it is recent."""
    earliest_on_time: float = 0
    """When the sensor that was on the longest at the start of the last frame came on, or 0."""
    last_room: int = 0
    inactive_frames: int = 0
    frames_since_door: int = MAX_FRAME_COUNT
    monitored_frames: int = 0
    recent_onsets: list[bool] = field(default_factory=lambda: [True] * (_HOUR_FRAMES - 1))
    """Whether each of the last frames had an onset."""


class _OnIntervals(NamedTuple):
    """The times in which motion sensors were on, in order of `start`. Shape (n_intervals,)."""

    start: Array
    end: Array
    """Infinite if the sensor is on at the end of the input."""
    sensor: Array
    is_onset: Array
    """False if the sensor was found on, rather than triggered."""


class FrameBuilder:
    """Builds the same frames for any split of the input into batches.

    A frame with a door event in its last `_DOOR_MARGIN` seconds is delayed by one minute, since its
    door features depend on the following motion.
    """

    def __init__(self, layout: Layout, state: FrameBuilderState | None = None) -> None:
        self._layout = layout
        self._dtype = build_frame_dtype(len(layout.sensors))
        self._sensor_rooms = np.array(layout.sensor_room_indexes, np.intp)
        self._sensor_indices = {key: index for index, key in enumerate(layout.sensors)}
        self.state = state or FrameBuilderState()
        if state:
            last_door = max(0, len(layout.doors) - 1)
            state.edges = [edge for edge in state.edges if edge[1] in self._sensor_indices]
            state.door_events = [(time, min(door, last_door)) for time, door in state.door_events]
            state.last_room = min(state.last_room, len(layout.rooms) - 1)

    def transform(self, batch: FrameBatch) -> tuple[Frames, Array]:
        """Return the frames that `batch` completes, and the time at which each was complete."""
        minutes, edges, door_events = self._join_pending_input(batch)
        origin = self.state.next_frame * FRAME_SECONDS
        door_times = np.array([-math.inf, *(time for time, _ in door_events)])
        # The last door event up to the end of each minute.
        minute_ends = origin + MINUTE * np.arange(1, len(minutes) + 1)
        last_door_times = door_times[door_times.searchsorted(minute_ends) - 1]

        ready_times = minute_ends[1::2].copy()
        opening_times = (time for time, door in door_events if door != CLOSING and time >= origin)
        opening_frames = {int(time - origin) // FRAME_SECONDS for time in opening_times}
        for index in opening_frames.intersection(range(len(ready_times))):
            if ready_times[index] - last_door_times[2 * index + 1] < _DOOR_MARGIN:
                ready_times[index] += MINUTE
        ready_times = ready_times[ready_times <= batch.end]

        frames = np.zeros(len(ready_times), self._dtype)
        intervals = _find_on_intervals(edges)
        if len(frames):
            self._fill_minute_columns(frames, minutes)
            holds = np.array([[timing.hold for timing in timings] for timings in batch.timings])
            ready_minutes = (ready_times - batch.start) // MINUTE - 1
            holds = holds[batch.frames["timing_index"][ready_minutes]]
            has_onset = self._fill_motion_columns(frames, intervals, last_door_times, holds)
            self._fill_door_columns(frames, ready_times, door_events, intervals, edges["time"])
            self._fill_counter_columns(frames, has_onset)
        self._keep_pending_input(len(frames), minutes, edges, door_events)
        return frames, ready_times

    def _join_pending_input(
        self, batch: FrameBatch
    ) -> tuple[Array, Array, list[tuple[float, int]]]:
        """Return the minutes, shape (n_minutes, 5), edges and door events from `next_frame` on."""
        if batch.start != self.state.next_frame * FRAME_SECONDS + len(self.state.minutes) * MINUTE:
            self._reset()
            self.state.next_frame, offset = divmod(batch.start, FRAME_SECONDS)
            self.state.minutes = [_UNOBSERVED_MINUTE] if offset else []
        state = self.state
        columns = batch.frames
        minutes = np.empty((len(state.minutes) + len(batch), len(_UNOBSERVED_MINUTE)))
        if state.minutes:
            minutes[: len(state.minutes)] = state.minutes
        minutes[len(state.minutes) :].T[:] = (
            columns["observed"],
            columns["room_coverage"] * ~columns["ignored"],
            columns["door_coverage"],
            columns["away"],
            columns["several_residents"],
        )
        edges = np.empty(len(state.edges) + len(batch.edges), EDGE_DTYPE)
        edges[: len(state.edges)] = [
            (time, self._sensor_indices[key], kind) for time, key, kind in state.edges
        ]
        edges[len(state.edges) :] = batch.edges
        new_events = [
            *zip(batch.openings, batch.opening_doors, strict=True),
            *((time, CLOSING) for time in batch.closings),
        ]
        new_events.sort(key=lambda event: event[0])
        return minutes, edges, state.door_events + new_events

    def _keep_pending_input(
        self, frame_count: int, minutes: Array, edges: Array, door_events: list[tuple[float, int]]
    ) -> None:
        """Advance by `frame_count` frames, and keep the input that later frames depend on."""
        state = self.state
        state.next_frame += frame_count
        start = state.next_frame * FRAME_SECONDS
        state.minutes = minutes[2 * frame_count :].tolist()

        used_count = int(edges["time"].searchsorted(start))
        if used_count:
            state.last_edge_time = max(state.last_edge_time, float(edges["time"][used_count - 1]))
        if state.last_edge_time < start - _DOOR_MARGIN:
            state.last_edge_time = 0
        keep = np.ones(len(edges), bool)
        keep[:used_count] = _is_on_edge(edges[:used_count])
        keep[:used_count] &= np.isinf(_find_next_edge_times(edges[:used_count]))
        sensors = self._layout.sensors
        state.edges = [(time, sensors[index], kind) for time, index, kind in edges[keep].tolist()]

        recent = [event for event in door_events if start - HOUR < event[0] < start]
        state.door_events = recent[-1:] + [event for event in door_events if event[0] >= start]

    def _fill_minute_columns(self, frames: Frames, minutes: Array) -> None:
        """Fill the columns that depend only on the time and on the frame's two minutes."""
        first_minutes = minutes[0 : 2 * len(frames) : 2]
        second_minutes = minutes[1 : 2 * len(frames) : 2]
        observed, room_coverage, door_coverage, away, _ = np.minimum(
            first_minutes, second_minutes
        ).T
        several = first_minutes[:, -1] + second_minutes[:, -1]
        numbers = self.state.next_frame + np.arange(len(frames))
        frames["number"] = numbers
        frames["slot"] = self._compute_slots(numbers)
        frames["observed"] = observed
        frames["room_coverage"] = np.rint(room_coverage * observed * BYTE_SCALE)
        frames["door_coverage"] = np.rint(door_coverage * observed * BYTE_SCALE)
        frames["residents"] = np.where(
            several, Residents.SEVERAL.value, away * Residents.NONE.value
        )
        frames["logit"] = np.nan

    def _compute_slots(self, numbers: Array) -> Array:
        """Return the quarter of an hour in the local week, for consecutive frame numbers."""
        hours, offsets = np.divmod(numbers, _HOUR_FRAMES)
        local_times = (
            datetime.fromtimestamp(hour * HOUR, self._layout.time_zone)
            for hour in range(hours[0], hours[-1] + 1)
        )
        hour_slots = np.array(
            [
                time.weekday() * SLOTS_PER_DAY + time.hour * 4 + time.minute // 15
                for time in local_times
            ]
        )
        slots = hour_slots[hours - hours[0]] + offsets * 4 // _HOUR_FRAMES
        return np.asarray(slots % SLOTS_PER_WEEK)

    def _fill_motion_columns(
        self, frames: Frames, intervals: _OnIntervals, last_door_times: Array, holds: Array
    ) -> Array:
        """Fill `motion`, `activity`, `last_room` and `latched`.

        `last_door_times` has one entry per minute, and `holds` has shape (n_frames, n_sensors).
        Returns which frames have an onset that does not belong to a door event.
        """
        state = self.state
        frame_count = len(frames)
        origin = state.next_frame * FRAME_SECONDS
        # Split the intervals at the frame boundaries. Offsets are seconds into a piece's frame.
        limit = frame_count * FRAME_SECONDS
        first_frames = (np.maximum(intervals.start - origin, 0) / FRAME_SECONDS).astype(np.intp)
        last_frames = (np.minimum(intervals.end - origin, limit - 1) / FRAME_SECONDS).astype(
            np.intp
        )
        piece_counts = np.maximum(last_frames - first_frames + 1, 0)
        owners = np.arange(len(piece_counts)).repeat(piece_counts)
        indices = np.arange(len(owners)) + (last_frames + 1 - piece_counts.cumsum())[owners]
        start_times = intervals.start[owners]
        sensors = intervals.sensor[owners]
        frame_starts = origin + indices * FRAME_SECONDS
        start_offsets = start_times - frame_starts
        end_offsets = np.minimum(intervals.end[owners] - frame_starts, FRAME_SECONDS)

        first_bins = (np.maximum(start_offsets, 0) / BIN_SECONDS).astype(np.intp)
        end_bins = np.maximum((end_offsets / BIN_SECONDS).astype(np.intp), first_bins + 1)
        is_onset = intervals.is_onset[owners] & (start_offsets >= 0)
        bits = (1 << end_bins) - (1 << first_bins) | is_onset * ONSET_BIT
        motion = np.zeros(holds.shape, np.intp)
        np.bitwise_or.at(motion.reshape(-1), indices * holds.shape[1] + sensors, bits)
        frames["motion"] = motion

        rooms = self._sensor_rooms[sensors]
        door_times = last_door_times[2 * indices + (start_offsets >= MINUTE)]
        counted = is_onset & (abs(start_times - door_times) > _DOOR_MARGIN)
        room_onsets = np.zeros((len(self._layout.rooms), frame_count), bool)
        room_onsets[rooms[counted], indices[counted]] = True
        room_counts = room_onsets.sum(axis=0)
        stays_on = end_offsets == FRAME_SECONDS
        held_since = np.maximum(start_times, last_door_times[2 * indices + 1])
        is_held = stays_on & (
            frame_starts + FRAME_SECONDS - held_since > add_hold_margin(holds[indices, sensors])
        )
        activity = np.zeros(frame_count, np.intp)
        activity[indices[is_held]] = Activity.HELD
        frames["activity"] = np.where(room_counts, np.minimum(room_counts, 2) + 1, activity)

        # Index 0 is the frame before the batch. Of repeated indices, the last is assigned.
        last_rooms = np.full(frame_count + 1, -1)
        last_rooms[0] = state.last_room
        for mask in (is_onset, is_held):
            last_rooms[indices[mask] + 1] = rooms[mask]
        last_rooms = last_rooms[_find_last_true(last_rooms >= 0)]
        frames["last_room"] = last_rooms[:-1]
        state.last_room = int(last_rooms[-1])

        on_times = np.zeros(frame_count + 1)
        on_times[0] = state.earliest_on_time
        continued = np.flatnonzero(start_offsets < 0)[::-1]
        on_times[indices[continued] + 1] = start_times[continued]
        previous = on_times[:-1]
        current = on_times[1:]
        is_old = frames["number"] * float(FRAME_SECONDS) - current > _LATCH_SECONDS
        frames["latched"] = (current > 0) & ((previous == 0) | (previous == current) | is_old)
        state.earliest_on_time = float(current[-1])
        return np.asarray(room_counts > 0)

    def _fill_door_columns(
        self,
        frames: Frames,
        ready_times: Array,
        door_events: list[tuple[float, int]],
        intervals: _OnIntervals,
        edge_times: Array,
    ) -> None:
        """Fill the door columns, and the motion flags of the frames with an opening."""
        frames["closing_ms"] = NO_CLOSING
        for number, events in _group_by_frame(door_events).items():
            index = number - self.state.next_frame
            if not 0 <= index < len(frames):
                continue
            start = number * FRAME_SECONDS
            if closings := [time for time, door in events if door == CLOSING]:
                frames["closing_ms"][index] = _get_first_and_last_ms(closings, start)
            if not (openings := [time for time, door in events if door != CLOSING]):
                continue
            frames["has_opening"][index] = True
            frames["opening_ms"][index] = _get_first_and_last_ms(openings, start)
            frames["entrance"][index] = next(door for _, door in events if door != CLOSING)

            opened = openings[0]
            ready_time = ready_times[index]
            closed = events[-1][0]
            if events[-1][1] != CLOSING:
                later = (time for time, door in door_events if door == CLOSING and time > closed)
                closed = min(next(later, math.inf), ready_time)
            motion_end = min(min(closed, start + FRAME_SECONDS) + _DOOR_MARGIN, ready_time)
            flags, has_motion = self._describe_opening(opened, motion_end, intervals, edge_times)
            frames["motion"][index] |= flags << DOOR_FLAGS_SHIFT
            frames["opening_type"][index] = _classify_opening(closed - opened, has_motion)

    def _describe_opening(
        self, opened: float, motion_end: float, intervals: _OnIntervals, edge_times: Array
    ) -> tuple[Array, bool]:
        """Return each sensor's `MotionFlag`s, and whether there was motion up to `motion_end`."""
        flags = [0] * len(self._layout.sensors)
        edge_count = edge_times.searchsorted(opened)
        last_edge_time = edge_times[edge_count - 1] if edge_count else 0
        has_motion = opened - max(last_edge_time, self.state.last_edge_time) <= _DOOR_MARGIN
        nearby = np.flatnonzero((intervals.end >= opened) & (intervals.start < motion_end))
        for start, sensor, is_onset in zip(
            (intervals.start[nearby] - opened).tolist(),
            intervals.sensor[nearby].tolist(),
            intervals.is_onset[nearby].tolist(),
            strict=True,
        ):
            if start < 0:
                has_motion |= -start < _LATCH_SECONDS
                flags[sensor] |= MotionFlag.ON_AT_OPENING.value
                if -start < _ONSET_BEFORE_SECONDS:
                    flags[sensor] |= MotionFlag.ONSET_BEFORE.value
            elif is_onset:
                has_motion = True
                if start < _ONSET_AFTER_SECONDS:
                    flags[sensor] |= MotionFlag.ONSET_AFTER.value
        return np.array(flags, np.uint32), bool(has_motion)

    def _fill_counter_columns(self, frames: Frames, has_onset: Array) -> None:
        """Fill the columns that count earlier frames."""
        state = self.state
        has_opening = frames["has_opening"]
        inactive = _count_since(has_opening | (frames["activity"] > 0), state.inactive_frames)
        frames["inactive_frames"] = inactive[:-1]
        state.inactive_frames = int(inactive[-1])

        since_door = np.minimum(
            _count_since(has_opening, state.frames_since_door - 1) + 1, MAX_FRAME_COUNT
        )
        frames["frames_since_door"] = since_door[:-1]
        state.frames_since_door = int(since_door[-1])

        monitored = _count_since(frames["room_coverage"] == 0, state.monitored_frames)
        frames["window_observed"] = monitored[1:] > CONTEXT_FRAMES
        state.monitored_frames = int(monitored[-1])

        onsets = np.array([False, *state.recent_onsets, *has_onset.tolist()])
        totals = onsets.cumsum()
        frames["quiet_hour"] = totals[_HOUR_FRAMES:] - totals[:-_HOUR_FRAMES] < _MIN_ONSET_FRAMES
        state.recent_onsets = onsets[1 - _HOUR_FRAMES :].tolist()

    def _reset(self) -> None:
        """Drop all state except which sensors are on."""
        last_edges = {edge[1]: edge for edge in self.state.edges}
        on_edges = sorted(edge for edge in last_edges.values() if edge[2] in (ONSET, RESUMED))
        self.state = FrameBuilderState(edges=[(time, key, RESUMED) for time, key, _ in on_edges])

    def erase_range(self, start: float, end: float) -> None:
        """Drop the state that may derive from this time."""
        next_start = self.state.next_frame * FRAME_SECONDS
        pending_end = next_start + len(self.state.minutes) * MINUTE
        if start < pending_end and end > next_start - MAX_FRAME_COUNT * FRAME_SECONDS:
            self._reset()
        state = self.state
        edges = [
            (math.floor(start) if start <= time <= end else time, key, kind)
            for time, key, kind in state.edges
        ]
        on_time = 0 if start <= state.earliest_on_time <= end else state.earliest_on_time
        self.state = replace(state, edges=edges, earliest_on_time=on_time)


def _is_on_edge(edges: Array) -> Array:
    return np.asarray((edges["kind"] == ONSET) | (edges["kind"] == RESUMED))


def _find_next_edge_times(edges: Array) -> Array:
    """Return the time of the same sensor's next edge, or infinity, shape (n_edges,)."""
    order = edges["sensor"].astype(np.int16).argsort(kind="stable")
    sensors = edges["sensor"][order]
    next_times = np.full(len(edges), math.inf)
    next_times[order[:-1]] = np.where(
        sensors[1:] == sensors[:-1], edges["time"][order[1:]], math.inf
    )
    return next_times


def _find_on_intervals(edges: Array) -> _OnIntervals:
    (indices,) = _is_on_edge(edges).nonzero()
    return _OnIntervals(
        start=edges["time"][indices],
        end=_find_next_edge_times(edges)[indices],
        sensor=edges["sensor"][indices],
        is_onset=edges["kind"][indices] == ONSET,
    )


def _group_by_frame(events: list[tuple[float, int]]) -> dict[int, list[tuple[float, int]]]:
    groups: dict[int, list[tuple[float, int]]] = {}
    for event in events:
        groups.setdefault(int(event[0] // FRAME_SECONDS), []).append(event)
    return groups


def _get_first_and_last_ms(times: list[float], start: int) -> tuple[int, int]:
    return round((times[0] - start) * 1000), round((times[-1] - start) * 1000)


def _classify_opening(open_seconds: float, has_motion: bool) -> OpeningType:
    if not has_motion:
        return OpeningType.WITHOUT_MOTION
    if open_seconds <= _MAX_BRIEF_OPENING:
        return OpeningType.BRIEF
    return OpeningType.MEDIUM if open_seconds < _DOOR_MARGIN else OpeningType.LONG


def _find_last_true(mask: Array) -> Array:
    """Return for each index the last index up to it at which `mask` is True, or 0."""
    return np.maximum.accumulate(np.arange(len(mask)) * mask)


def _count_since(resets: Array, initial: int) -> Array:
    """Count the frames since the last True in `resets`, up to `MAX_FRAME_COUNT`.

    Returns `initial`, and then the count after each frame: shape (n_frames + 1,).
    """
    last_resets = _find_last_true(np.concatenate([[False], resets]))
    counts = np.arange(len(last_resets)) - last_resets + initial * (last_resets == 0)
    return np.asarray(np.minimum(counts, MAX_FRAME_COUNT))
