"""The entropies of each hour's room codes, and their thresholds for each hour of the day."""

from base64 import b64decode, b64encode
from bisect import bisect_left
from dataclasses import asdict, dataclass, field
from datetime import datetime
from enum import StrEnum
import math
from operator import attrgetter
from typing import Final
import zlib

import numpy as np
from numpy.typing import NDArray

from ...config import Layout
from ...preprocessing.frames import ONSET, FrameBatch
from ...units import DAY, HOUR, MINUTE, JsonObject
from .entropy import (
    compute_multiscale_entropy,
    compute_permutation_entropy,
    compute_shannon_entropy,
)

RETENTION_DAYS = 35
MIN_EARLIER_DAYS = 2
MIN_OBSERVED_MINUTES = 55


class Measure(StrEnum):
    """The three entropies of Howedi et al."""

    SHEN = "shen"
    PEREN = "peren"
    MPE = "mpe"


MOBILITY: Final = "mobility"
"""The key of the number of room changes, which is the paper's baseline."""
_KEYS = (*map(str, Measure), MOBILITY)
_SCALE = 100_000
"""Values are rounded to five decimals, so that they compress well and equal hours compare equal."""
_STORED_DTYPE = np.dtype(
    [("hour", "<i4"), ("hour_of_day", "u1"), ("known", "?"), ("values", "<u4", (2, len(_KEYS)))]
)
_MAX_ROOM_CHANGES = 10_000
_get_start = attrgetter("start")


@dataclass(frozen=True, slots=True)
class HourMeasures:
    """The measures of an observed UTC hour. `thresholds` is empty until enough days are known."""

    start: int
    hour_of_day: int
    values: dict[str, float]
    thresholds: dict[str, float]

    def exceeds(self, key: str) -> bool:
        """Return whether the measure `key` is above its threshold."""
        return self.values[key] > self.thresholds.get(key, math.inf)


@dataclass(slots=True)
class _PartialHour:
    """The frames of the hour in progress."""

    codes: list[int] = field(default_factory=list)
    room_changes: int = 0
    observed_minutes: int = 0


class HourlyAggregator:
    """Aggregates frames into hourly measures."""

    def __init__(self, layout: Layout) -> None:
        self._time_zone = layout.time_zone
        self._sensor_codes = np.array(
            [layout.rooms[room].code for room in layout.sensor_room_indexes], int
        )
        self._processed_until = 0
        self._last_code = 0
        self._partial = _PartialHour()
        self._batch_start = 0
        self._room_changes: list[int] = []
        self.history: list[HourMeasures] = []
        """The observed hours of the last `RETENTION_DAYS` days, in order."""

    @property
    def latest(self) -> HourMeasures | None:
        """The last completed hour, or None if it was not observed."""
        return self.find_hour(self._processed_until // HOUR * HOUR - HOUR)

    def find_hour(self, start: int) -> HourMeasures | None:
        """Return the observed hour that begins at `start`, or None."""
        index = self.count_hours_before(start)
        return next((hour for hour in self.history[index : index + 1] if hour.start == start), None)

    def count_hours_before(self, time: float) -> int:
        """Return the number of observed hours that begin before `time`."""
        return bisect_left(self.history, time, key=_get_start)

    def get_room_changes(self, frame_start: int) -> int:
        """Return the number of room changes in a frame of the latest batch."""
        return self._room_changes[(frame_start - self._batch_start) // MINUTE]

    def add_batch(self, batch: FrameBatch) -> list[int]:
        """Measure the hours that `batch` completes, and return each frame's room code.

        A frame's code is that of its first onset, or else of the latest one. It is 0 before any.
        """
        if batch.start // HOUR != self._processed_until // HOUR:
            self._partial = _PartialHour()
        codes = self._encode_frames(batch)
        observed = batch.frames["observed"].tolist()
        completed: dict[int, _PartialHour] = {}
        for start in range(batch.start // HOUR * HOUR, batch.end, HOUR):
            offset = (start - batch.start) // MINUTE
            frames = slice(max(0, offset), offset + HOUR // MINUTE)
            partial = self._partial
            partial.codes += codes[frames]
            partial.room_changes += sum(self._room_changes[frames])
            partial.observed_minutes += sum(observed[frames])
            if start + HOUR <= batch.end:
                self._partial = _PartialHour()
                if partial.observed_minutes >= MIN_OBSERVED_MINUTES:
                    completed[start] = partial
        self._processed_until = batch.end
        if completed:
            self._append_hours(completed)
        return codes

    def _encode_frames(self, batch: FrameBatch) -> list[int]:
        """Return each frame's room code, and count its room changes."""
        is_onset = batch.edges["kind"] == ONSET
        onset_codes = self._sensor_codes[batch.edges["sensor"][is_onset]]
        codes = np.concatenate(([self._last_code], onset_codes))
        boundaries = np.arange(batch.start, batch.end + 1, MINUTE)
        onset_counts = batch.edges["time"][is_onset].searchsorted(boundaries)
        has_onset = onset_counts[1:] > onset_counts[:-1]
        change_indices = ((onset_codes != codes[:-1]) & (codes[:-1] > 0)).nonzero()[0]
        change_counts = change_indices.searchsorted(onset_counts)
        self._batch_start = batch.start
        self._room_changes = (change_counts[1:] - change_counts[:-1]).tolist()
        self._last_code = int(codes[-1])
        frame_codes: list[int] = codes[onset_counts[:-1] + has_onset].tolist()
        return frame_codes

    def _append_hours(self, completed: dict[int, _PartialHour]) -> None:
        """Append an hour for each of `completed`, which is keyed by start time."""
        series = [partial.codes for partial in completed.values()]
        # Only the first hour can be short: it may have begun before processing did.
        groups = [series] if len(series[0]) == len(series[-1]) else [series[:1], series[1:]]
        entropies = [row for group in groups for row in _compute_entropies(np.array(group))]
        for (start, partial), row in zip(completed.items(), entropies, strict=True):
            self.expire(start - RETENTION_DAYS * DAY + 1)
            hour_of_day = datetime.fromtimestamp(start, self._time_zone).hour
            earlier = [hour.values for hour in self.history if hour.hour_of_day == hour_of_day]
            measures = (*row, min(partial.room_changes, _MAX_ROOM_CHANGES))
            values = dict(zip(_KEYS, map(_round_value, measures), strict=True))
            thresholds = {
                key: _compute_threshold([other[key] for other in earlier])
                for key in (_KEYS if len(earlier) >= MIN_EARLIER_DAYS else ())
            }
            self.history.append(HourMeasures(start, hour_of_day, values, thresholds))

    def expire(self, cutoff: float) -> None:
        """Delete the hours that begin before `cutoff`."""
        del self.history[: self.count_hours_before(cutoff)]
        if self._processed_until <= cutoff:
            self._partial = _PartialHour()
            self._last_code = 0

    def erase_range(self, start: float, end: float) -> None:
        """Delete the hours that overlap [start, end), including the hour in progress."""
        self.history = [
            hour for hour in self.history if hour.start + HOUR <= start or hour.start >= end
        ]
        if start < self._processed_until and end > self._processed_until // HOUR * HOUR:
            self._partial = _PartialHour()
            self._last_code = 0

    def serialize(self) -> JsonObject:
        """Serialize the state."""
        return {
            "processed_until": self._processed_until,
            "last_code": self._last_code,
            "partial": asdict(self._partial),
            "hours": _pack_hours(self.history),
        }

    def restore(self, stored: JsonObject) -> None:
        self._processed_until = int(stored["processed_until"])
        self._last_code = int(stored["last_code"])
        partial = stored["partial"]
        self._partial = _PartialHour(**partial | {"codes": list(partial["codes"])})
        self.history = _unpack_hours(stored["hours"])


def _compute_entropies(codes: NDArray[np.int64]) -> list[tuple[float, float, float]]:
    """Return ShEn, PerEn and MPE for each row of `codes`, with shape (hour_count, minute_count)."""
    for index in np.flatnonzero(codes[:, 0] == 0):
        # Before the first onset, the resident is assumed to be in the room of that onset.
        row = codes[index]
        row[row == 0] = row[np.argmax(row > 0)]
    measures = (compute_shannon_entropy, compute_permutation_entropy, compute_multiscale_entropy)
    return list(zip(*(measure(codes).tolist() for measure in measures), strict=True))


def _compute_threshold(values: list[float]) -> float:
    """Return the mean of `values` plus one standard deviation."""
    mean = math.fsum(values) / len(values)
    return _round_value(mean + math.dist(values, [mean] * len(values)) / math.sqrt(len(values)))


def _round_value(value: float) -> float:
    return round(value * _SCALE) / _SCALE


def _pack_hours(hours: list[HourMeasures]) -> str:
    """Return `hours` as compressed rows of `_STORED_DTYPE` in base64."""
    rows = np.zeros(len(hours), _STORED_DTYPE)
    rows["hour"] = [hour.start // HOUR for hour in hours]
    rows["hour_of_day"] = [hour.hour_of_day for hour in hours]
    rows["known"] = [bool(hour.thresholds) for hour in hours]
    values: list[float] = []
    for hour in hours:
        values += hour.values.values()
        values += (hour.thresholds or hour.values).values()
    rows["values"] = np.rint(np.reshape(values, rows["values"].shape) * _SCALE)
    return b64encode(zlib.compress(rows.tobytes(), 1)).decode()


def _unpack_hours(text: str) -> list[HourMeasures]:
    try:
        rows = np.frombuffer(zlib.decompress(b64decode(text)), _STORED_DTYPE)
    except zlib.error as error:
        raise ValueError(f"The stored hours are damaged: {error}") from error
    return [
        HourMeasures(
            hour * HOUR,
            hour_of_day,
            dict(zip(_KEYS, values, strict=True)),
            dict(zip(_KEYS, thresholds, strict=True)) if known else {},
        )
        for (hour, hour_of_day, known), (values, thresholds) in zip(
            rows[["hour", "hour_of_day", "known"]].tolist(),
            (rows["values"] / _SCALE).tolist(),
            strict=True,
        )
    ]
