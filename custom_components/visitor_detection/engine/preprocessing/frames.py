"""The input and output types of preprocessing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise
from typing import Any, Final, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..units import MINUTE

Reading = bool | int | str | None
"""On or off, a counter's value, the name that a lock reported, or None for unavailable."""
UNLATCHED: Final = -1
"""The reading of a lock that is unlocked and holds its latch back."""
JAMMED: Final = -2
"""The reading of a lock that reports a failure to move its bolt."""
Change = tuple[float, str, Reading]
"""A raw state change: its time, the source's key and the reading."""

OFF: Final = 0
ONSET: Final = 1
RESUMED: Final = 2
"""The sensor was found on, at the start or after an outage. This is not a movement."""
LOST: Final = 3
"""The sensor no longer counts as on, because it became unavailable, stuck or muted."""

Edge = tuple[float, int, int]
"""A filtered change: its time, the sensor's index in `Layout.sensors` and its kind."""


class ObservationKind(StrEnum):
    """The kinds of device observation."""

    COUNTED = "counted"
    """A counter reports more people than there are residents at home."""
    PHONE = "phone"
    TAG = "tag"
    RANG = "rang"
    """The door opened after a ring."""
    UNLOCKED_BY = "unlocked_by"


NO_DURATION_BIN: Final = -1
"""The duration bin of an observation that shows only that its source is working."""


class DeviceObservation(NamedTuple):
    """A device's evidence of a visitor in one frame."""

    kind: ObservationKind
    source: str
    """A source key, or the name that a lock reported."""
    duration_bin: int = 0
    """The bin of the time for which the observation has lasted."""


class SensorTiming(NamedTuple):
    """The learned timing of a motion sensor, in seconds."""

    hold: float
    """How long the sensor stays on after a single movement."""
    stuck_on_timeout: float
    """The time after which an `on` state counts as stuck."""


@dataclass(slots=True)
class MinuteFrame:
    """A one-minute frame as an object. Sets of rooms are bit masks over `Layout.rooms`."""

    start: int
    edges: list[Edge]
    openings: list[float]
    closings: list[float]
    active_rooms: int
    """The rooms with a sensor on at any time in the frame."""
    unmonitored_rooms: int
    """The rooms without a working sensor."""
    observed: bool
    """False for missing data, which must not be used for inference or training."""
    door_monitored: bool
    """False without a door sensor, and while it is out of order."""
    ignored: bool
    """Motion is ignored: there are no onsets, but door events still count."""
    away: bool
    """All residents are reported away."""
    timings: Sequence[SensorTiming] = ()
    room_coverage: float = 1.0
    """The monitored fraction of the rooms, weighted by usage."""
    door_coverage: float = 1.0
    """The fraction of the home's usual door openings that would be reported."""
    several_residents: bool = False
    """More than one resident may be at home."""
    resident_returned: bool = False
    """One of several residents was reported home in this frame."""
    door_index: int = 0
    """The index in `Layout.doors` of the first opening's door."""
    observations: Sequence[DeviceObservation] = ()
    rings: Sequence[float] = ()
    missing_since: float | None = None
    """Set if this frame showed that data has been missing since this earlier time."""


FRAME_DTYPE: Final = np.dtype(
    [
        ("active_rooms", "i8"),  # bit mask of the rooms with a sensor on at any time in the frame
        ("unmonitored_rooms", "i8"),  # bit mask of the rooms without a working sensor
        ("room_coverage", "f8"),  # from 0 to 1; 0 if not observed
        ("door_coverage", "f8"),  # from 0 to 1; 0 if not observed
        ("timing_index", "i8"),  # index into FrameBatch.timings
        ("observed", "?"),  # False for missing data
        ("door_monitored", "?"),  # the door coverage is at least 0.5
        ("ignored", "?"),  # motion is ignored, but door events still count
        ("away", "?"),  # all residents are reported away
        ("several_residents", "?"),  # more than one resident may be at home
        ("resident_returned", "?"),  # one of several residents was reported home in the frame
    ],
    align=True,
)
EDGE_DTYPE: Final = np.dtype([("time", "f8"), ("sensor", "i8"), ("kind", "i8")])


@dataclass(slots=True)
class FrameBatch:
    """One or more consecutive one-minute frames.

    Events are sorted by time. An event belongs to frame `(time - start) // MINUTE`.
    """

    start: int
    frames: NDArray[np.void]
    """Shape (frame_count,), of `FRAME_DTYPE`."""
    edges: NDArray[np.void]
    """Shape (edge_count,), of `EDGE_DTYPE`. `sensor` indexes `Layout.sensors`."""
    openings: list[float]
    opening_doors: list[int]
    """For each opening, the index of its door in `Layout.doors`."""
    closings: list[float]
    rings: list[float]
    observations: dict[int, list[DeviceObservation]]
    """Device observations by the start time of their frame. Frames without any are omitted."""
    timings: list[tuple[SensorTiming, ...]]
    """The successive timings of all motion sensors. They change about once an hour."""
    missing_since: float | None = None
    """Set if the last frame showed that data has been missing since this earlier time."""

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def end(self) -> int:
        """The end of the last frame."""
        return self.start + len(self.frames) * MINUTE

    @classmethod
    def from_frames(cls, frames: Sequence[MinuteFrame]) -> Self:
        """Build a batch from consecutive frames."""
        timings: list[tuple[SensorTiming, ...]] = []
        rows = []
        for frame in frames:
            timing = tuple(frame.timings)
            if timings[-1:] != [timing]:
                timings.append(timing)
            rows.append(
                (
                    frame.active_rooms,
                    frame.unmonitored_rooms,
                    frame.room_coverage,
                    frame.door_coverage,
                    len(timings) - 1,
                    frame.observed,
                    frame.door_monitored,
                    frame.ignored,
                    frame.away,
                    frame.several_residents,
                    frame.resident_returned,
                )
            )
        return cls(
            start=frames[0].start,
            frames=np.array(rows, FRAME_DTYPE),
            edges=np.array([edge for frame in frames for edge in frame.edges], EDGE_DTYPE),
            openings=[time for frame in frames for time in frame.openings],
            opening_doors=[frame.door_index for frame in frames for _ in frame.openings],
            closings=[time for frame in frames for time in frame.closings],
            rings=[time for frame in frames for time in frame.rings],
            observations={
                frame.start: list(frame.observations) for frame in frames if frame.observations
            },
            timings=timings,
            missing_since=frames[-1].missing_since,
        )

    def iter_frames(self) -> Iterator[MinuteFrame]:
        """Yield each frame as an object, for consumers that are not vectorized."""
        boundaries = np.arange(self.start, self.end + 1, MINUTE)

        def split(values: list[Any], times: ArrayLike) -> list[list[Any]]:
            indices = np.searchsorted(times, boundaries).tolist()
            return [values[first:last] for first, last in pairwise(indices)]

        edges = split(self.edges.tolist(), self.edges["time"])
        openings = split(self.openings, self.openings)
        doors = split(self.opening_doors, self.openings)
        closings = split(self.closings, self.closings)
        rings = split(self.rings, self.rings)
        for index, row in enumerate(self.frames.tolist()):
            active, unmonitored, room_coverage, door_coverage, timing_index, *flags = row
            observed, door_monitored, ignored, away, several, returned = flags
            start = self.start + index * MINUTE
            yield MinuteFrame(
                start=start,
                edges=edges[index],
                openings=openings[index],
                closings=closings[index],
                active_rooms=active,
                unmonitored_rooms=unmonitored,
                observed=observed,
                door_monitored=door_monitored,
                ignored=ignored,
                away=away,
                timings=self.timings[timing_index],
                room_coverage=room_coverage,
                door_coverage=door_coverage,
                several_residents=several,
                resident_returned=returned,
                door_index=doors[index][0] if doors[index] else 0,
                observations=self.observations.get(start, ()),
                rings=rings[index],
                missing_since=self.missing_since if index == len(self) - 1 else None,
            )


FrameStatus = tuple[int, float, float, bool, bool, bool, bool]
"""unmonitored_rooms, room_coverage, door_coverage, observed, ignored, away, several_residents."""


class BatchBuilder:
    """Collects the preprocessor's output. A frame that is not added repeats the last status."""

    def __init__(self, start: int, end: int, changes: list[Change]) -> None:
        self.changes = changes
        """The input of the whole batch."""
        self.active_rooms = 0
        """The room mask of the frame in progress."""
        self.edge_values: list[float] = []
        """The time, sensor and kind of each edge, flattened."""
        self.openings: list[float] = []
        self.opening_doors: list[int] = []
        self.closings: list[float] = []
        self.missing_since: float | None = None
        self._start = start
        self._room_masks = [0] * ((end - start) // MINUTE)
        self._rings: list[float] = []
        self._observations: dict[int, list[DeviceObservation]] = {}
        self._return_indices: list[int] = []
        self._timings: list[tuple[SensorTiming, ...]] = []
        self._timing: tuple[SensorTiming, ...] | None = None
        self._status: FrameStatus | None = None
        self._run_starts: list[int] = []
        self._run_rows: list[tuple[float, ...]] = []

    def add_frame(self, start: int, status: FrameStatus, timing: tuple[SensorTiming, ...]) -> None:
        """Finish the frame that begins at `start`."""
        index = (start - self._start) // MINUTE
        self._room_masks[index] = self.active_rooms
        if status == self._status and timing is self._timing:
            return
        self._status = status
        self._timing = timing
        if self._timings[-1:] != [timing]:
            self._timings.append(timing)
        unmonitored, room_coverage, door_coverage, observed, *flags = status
        coverage = (unmonitored, room_coverage, door_coverage)
        door_monitored = door_coverage >= 0.5
        self._run_starts.append(index)
        self._run_rows.append(
            (0, *coverage, len(self._timings) - 1, observed, door_monitored, *flags, False)
        )

    def add_devices(
        self,
        start: int,
        observations: list[DeviceObservation],
        rings: list[float],
        resident_returned: bool,
    ) -> None:
        """Add the devices' output for the frame that begins at `start`."""
        if observations:
            self._observations[start] = observations
        self._rings += rings
        if resident_returned:
            self._return_indices.append((start - self._start) // MINUTE)

    def build(self, end: int) -> FrameBatch:
        """Return the frames up to `end`."""
        count = (end - self._start) // MINUTE
        run_lengths = [last - first for first, last in pairwise([*self._run_starts, count])]
        frames = np.array(self._run_rows, FRAME_DTYPE).repeat(run_lengths)
        frames["active_rooms"] = self._room_masks[:count]
        if self._return_indices:
            frames["resident_returned"][self._return_indices] = True
        edges = np.empty(len(self.edge_values) // 3, EDGE_DTYPE)
        for offset, name in enumerate(("time", "sensor", "kind")):
            edges[name] = self.edge_values[offset::3]
        return FrameBatch(
            self._start,
            frames,
            edges,
            self.openings,
            self.opening_doors,
            self.closings,
            self._rings,
            self._observations,
            self._timings,
            self.missing_since,
        )
