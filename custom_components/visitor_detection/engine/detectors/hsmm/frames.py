"""The frame table: one record for each two minutes of data, which is all the training data."""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum, IntFlag, auto
from hashlib import blake2b
import math
import re
from typing import Any, Final
import zlib

import numpy as np
from numpy.typing import NDArray

from ...config import Layout
from ...units import DAY, MINUTE, Interval

Array = NDArray[Any]
Frames = NDArray[np.void]
"""A structured array with the dtype of `build_frame_dtype`, shape (n_frames,)."""
Run = tuple[int, int]
"""A half-open range of frame indices."""

FRAME_SECONDS: Final = 2 * MINUTE
FRAMES_PER_DAY: Final = DAY // FRAME_SECONDS
BIN_SECONDS: Final = 5
BINS_PER_FRAME: Final = FRAME_SECONDS // BIN_SECONDS
ONSET_BIT: Final = 1 << BINS_PER_FRAME
DOOR_FLAGS_SHIFT: Final = BINS_PER_FRAME + 1
SLOTS_PER_DAY: Final = 96
SLOTS_PER_WEEK: Final = 7 * SLOTS_PER_DAY
BYTE_SCALE: Final = 250
"""The value of a fraction or probability of 1 in a column of bytes."""
MAX_FRAME_COUNT: Final = 64
"""The value at which `inactive_frames` and `frames_since_door` saturate."""
CONTEXT_FRAMES: Final = 2
"""Number of earlier frames that a frame's feature window overlaps."""
NO_CLOSING: Final = -1

_RUN_PATTERN = re.compile(b"\x01+")


class Activity(IntEnum):
    """The amount of motion in a frame, apart from the motion at a door event."""

    NONE = 0
    HELD = 1
    """No onset, but a sensor has been on for longer than its hold time."""
    ONE_ROOM = 2
    SEVERAL_ROOMS = 3


class Residents(IntEnum):
    """The number of residents who may be at home."""

    ONE = 0
    NONE = 1
    SEVERAL = 2
    RETURNING = 3
    """Several, and one of them is reported to return at about this time."""


class OpeningType(IntEnum):
    """How the door was used in a frame."""

    NONE = 0
    WITHOUT_MOTION = 1
    BRIEF = 2
    MEDIUM = 3
    LONG = 4
    """The door stayed open, or was opened again."""


class Label(IntEnum):
    """The user's label of a frame."""

    NONE = 0
    VISITOR = 1
    ALONE = 2


class MotionFlag(IntFlag):
    """A motion sensor's state around a frame's first opening."""

    ON_AT_OPENING = 1
    ONSET_BEFORE = 2
    ONSET_AFTER = 4


class TransitionEvent(IntEnum):
    """A cause of a state transition. The values index the stored `event_posterior` column."""

    VISIT_BRIEF = 0
    VISIT_SHORT = auto()
    VISIT_MEDIUM = auto()
    VISIT_LONG = auto()
    VISIT_OVERNIGHT = auto()
    VISIT_DAYS = auto()
    RESIDENT_DEPARTURE = auto()
    RESIDENT_RETURN = auto()
    JOINT_ARRIVAL = auto()
    VISITOR_DEPARTURE = auto()
    JOINT_DEPARTURE = auto()
    GUEST_DEPARTURE = auto()
    GUEST_JOINT_DEPARTURE = auto()
    RETURN_WITH_COMPANION = auto()
    DEPARTURE_WITH_COMPANION = auto()
    COMPANION_DEPARTURE = auto()
    PAIR_END = auto()
    SIDE_ARRIVAL = auto()
    SIDE_DEPARTURE = auto()
    COMPANION_ARRIVAL = auto()
    IDLE = auto()
    IDLE_WITH_VISITOR = auto()
    SHORT_PAIR_START = auto()
    LONG_PAIR_START = auto()
    STAY_ON = auto()


def build_frame_dtype(sensor_count: int) -> np.dtype[np.void]:
    """Return the dtype of one frame. The field names are stored keys."""
    fields: list[Any] = [
        ("number", "<i4"),  # start time divided by FRAME_SECONDS
        # For each sensor: one bit per bin in which it was on, then ONSET_BIT, then MotionFlag.
        ("motion", "<u4", (sensor_count,)),
        ("opening_ms", "<u4", (2,)),  # offsets of the first and last opening, or 0
        ("closing_ms", "<i4", (2,)),  # offsets of the first and last closing, or NO_CLOSING
        ("logit", "<f4"),  # cache of the current overlay classifier's output, or NaN; not stored
        ("slot", "<u2"),  # quarter of an hour in the local week
        ("activity", "u1"),
        ("last_room", "u1"),  # room of the last motion before this frame
        ("inactive_frames", "u1"),  # directly before this frame
        ("frames_since_door", "u1"),  # since the last opening before this frame
        ("has_opening", "?"),
        ("opening_type", "u1"),
        ("entrance", "u1"),  # door index of the first opening
        ("latched", "?"),  # a sensor has stayed on since the previous frame
        ("quiet_hour", "?"),  # the last hour had few onsets
        ("residents", "u1"),
        ("observed", "?"),
        ("room_coverage", "u1"),
        ("door_coverage", "u1"),
        ("window_observed", "?"),  # the whole feature window was monitored
        # Written once, when the frame is first filtered. The candidates' features sum them.
        ("scored", "?"),
        ("logit_shift", "<f2"),  # subtracted from the logit, against sensor drift
        ("motion_evidence", "<f2"),  # log-likelihood ratios of a visitor, as are the next two
        ("device_evidence", "<f2"),
        ("arrival_evidence", "<f2"),
        ("room_quantile", "u1"),  # of the motion in the window's most active room
        ("total_quantile", "u1"),  # of the motion in all rooms
        ("filtered_visitor", "u1"),
        ("filtered_empty", "u1"),
        # Written by the E-step of training, and independent of devices and door features.
        ("label", "u1"),  # the Label that constrained the posteriors
        ("empty_posterior", "u1"),
        ("visitor_posterior", "u1"),
        ("event_posterior", "u1", (len(TransitionEvent),)),
    ]
    return np.dtype(fields, align=True)


def find_runs(mask: Array) -> list[Run]:
    """Return the runs of True in a boolean array."""
    return [match.span() for match in _RUN_PATTERN.finditer(mask.tobytes())]


def merge_runs(runs: Iterable[Run], max_gap: int) -> list[Run]:
    """Merge sorted runs that are at most `max_gap` frames apart."""
    merged: list[Run] = []
    for start, end in runs:
        if merged and start - merged[-1][1] <= max_gap:
            merged[-1] = (merged[-1][0], end)
        else:
            merged.append((start, end))
    return merged


def build_interval_mask(frames: Frames, intervals: Sequence[Interval]) -> Array:
    """Return which frames lie in `intervals`, whose bounds are rounded down to whole frames."""
    mask = np.zeros(len(frames), bool)
    if intervals:
        bounds = np.searchsorted(frames["number"], np.array(intervals) // FRAME_SECONDS)
        for start, end in bounds[bounds[:, 0] < bounds[:, 1]].tolist():
            mask[start:end] = True
    return mask


def get_transition_time(frames: Frames, index: int, *, last_opening: bool = False) -> float:
    """Return the time of a frame's first or last opening, or its start if it has none."""
    offset_ms = int(frames["opening_ms"][index, int(last_opening)])
    return (int(frames["number"][index]) * FRAME_SECONDS * 1000 + offset_ms) / 1000


def has_door_coverage(frames: Frames) -> Array:
    """Return for each frame whether working door sensors cover most openings."""
    return frames["door_coverage"] > BYTE_SCALE // 2


@dataclass
class FrameTableState:
    """The serialized frame table, and the layout that its indices refer to."""

    sensors: list[str]
    rooms: list[int]
    doors: list[str]
    days: list[dict[str, str]]
    """For each UTC day, each column as transposed bytes, compressed by zlib, in base64."""


class FrameTable:
    """A growable array of frames in order of time. Gaps in the data have no frames."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._dtype = build_frame_dtype(len(layout.sensors))
        self._encoded_days: dict[bytes, dict[str, str]] = {}
        """The days of the last `get_state`, by the digest of their frames."""
        self._buffer = np.zeros(CONTEXT_FRAMES, self._dtype)
        self._count = 0

    def __len__(self) -> int:
        return self._count

    @property
    def frames(self) -> Frames:
        """A writable view of all frames."""
        return self._buffer[CONTEXT_FRAMES : CONTEXT_FRAMES + self._count]

    def get_with_context(self, start: int, end: int) -> Frames:
        """Return `frames[start:end]` after the `CONTEXT_FRAMES` before it, zero-padded."""
        return self._buffer[start : CONTEXT_FRAMES + min(end, self._count)]

    def find_index(self, time: float) -> int:
        """Return the index of the first frame that ends after `time`."""
        return int(np.searchsorted(self.frames["number"], time // FRAME_SECONDS))

    def append(self, frames: Frames) -> None:
        end = CONTEXT_FRAMES + self._count
        if end + len(frames) > len(self._buffer):
            buffer = np.zeros(end + len(frames) + 2 * FRAMES_PER_DAY, self._dtype)
            _view_as_bytes(buffer)[:end] = _view_as_bytes(self._buffer)[:end]
            self._buffer = buffer
        _view_as_bytes(self._buffer)[end : end + len(frames)] = _view_as_bytes(frames)
        self._count += len(frames)

    def delete(self, start: int, end: int) -> None:
        """Delete `frames[start:end]`."""
        rows = _view_as_bytes(self.frames)
        remaining = len(rows) - (end - start)
        rows[start:remaining] = rows[end:]
        rows[remaining:] = 0
        self._count = remaining
        self.frames["logit"][start : start + CONTEXT_FRAMES] = np.nan

    def erase_range(self, start: float, end: float) -> None:
        """Delete the frames that overlap this time, and what later frames record about it."""
        end_index = self.find_index(math.nextafter(end + FRAME_SECONDS, 0))
        later = self.frames[end_index : end_index + MAX_FRAME_COUNT]
        distances = later["number"] - np.ceil(end / FRAME_SECONDS)
        later["frames_since_door"][later["frames_since_door"] > distances] = MAX_FRAME_COUNT
        later["inactive_frames"] = np.minimum(later["inactive_frames"], distances)
        later["window_observed"] &= distances >= CONTEXT_FRAMES
        self.delete(min(self.find_index(start), end_index), end_index)

    def get_state(self) -> FrameTableState:
        """Serialize the table. Days that have not changed are not compressed again."""
        frames = self.frames
        day_starts = np.flatnonzero(np.diff(frames["number"] // FRAMES_PER_DAY)) + 1
        encoded_days = {}
        for day in np.split(frames, day_starts) if len(frames) else ():
            digest = blake2b(_view_as_bytes(day).data).digest()
            encoded_days[digest] = self._encoded_days.get(digest) or {
                name: _encode_column(day[name])
                for name in self._dtype.names or ()
                if name != "logit"
            }
        self._encoded_days = encoded_days
        return FrameTableState(
            sensors=list(self._layout.sensors),
            rooms=[room.code for room in self._layout.rooms],
            doors=list(self._layout.doors),
            days=list(encoded_days.values()),
        )

    def set_state(self, state: FrameTableState) -> None:
        """Load a table and map it to the current layout. A new sensor is off in all frames."""
        layout = self._layout
        stored_dtype = build_frame_dtype(len(state.sensors))
        room_indices = _map_indices(state.rooms, [room.code for room in layout.rooms])
        door_indices = _map_indices(state.doors, layout.doors)
        self.delete(0, len(self))
        for day in state.days:
            columns = {name: _decode_column(day[name], stored_dtype[name]) for name in day}
            motion = columns.pop("motion")
            frames = np.zeros(len(motion), self._dtype)
            frames["logit"] = np.nan
            for name, column in columns.items():
                frames[name] = column
            for key, column in zip(state.sensors, motion.T, strict=True):
                if key in layout.sensors:
                    frames["motion"][:, layout.sensors.index(key)] = column
            frames["last_room"] = room_indices[frames["last_room"]]
            frames["entrance"] = door_indices[frames["entrance"]]
            self.append(frames)


def _view_as_bytes(frames: Frames) -> Array:
    """Return a view of shape (n_frames, itemsize), which copies far faster than records."""
    return frames.view(np.uint8).reshape(len(frames), frames.itemsize)


def _map_indices(old: Sequence[object], new: Sequence[object]) -> Array:
    """Return the index in `new` of each item of `old`, or 0 if it was removed."""
    return np.array([new.index(item) if item in new else 0 for item in old] or [0])


def _encode_column(column: Array) -> str:
    # Grouping the bytes by their position in the value compresses three times better.
    planes = np.frombuffer(column.tobytes(), np.uint8).reshape(len(column), -1).T
    return b64encode(zlib.compress(planes.tobytes())).decode()


def _decode_column(text: str, dtype: np.dtype[Any]) -> Array:
    planes = np.frombuffer(zlib.decompress(b64decode(text)), np.uint8).reshape(dtype.itemsize, -1)
    return np.frombuffer(planes.T.tobytes(), dtype)
