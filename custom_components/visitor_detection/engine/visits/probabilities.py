"""The detector's probabilities for each minute of the last 35 days."""

from base64 import b64decode, b64encode
from collections.abc import Iterable
from itertools import pairwise
import zlib

import numpy as np

from ..detectors.base import ProbabilitySegment
from ..units import DAY, MINUTE, JsonObject

_SCALE = 250
_BYTES_PER_MINUTE = 4
_UNKNOWN = b"\xff" * _BYTES_PER_MINUTE
_MINUTES_PER_DAY = DAY // MINUTE


class ProbabilityHistory:
    """Stores the four values of a `ProbabilitySegment` as one byte each per minute, by UTC day."""

    def __init__(self) -> None:
        self._days: dict[int, bytearray] = {}

    def set_segments(self, segments: Iterable[ProbabilitySegment]) -> None:
        """Overwrite the minutes that the segments cover."""
        for start, end, visitor, empty, room_coverage, door_coverage in segments:
            values = (
                round(visitor * _SCALE),
                round(empty * _SCALE),
                round(room_coverage * _SCALE),
                round(door_coverage * _SCALE),
            )
            self._write_minutes(round(start / MINUTE), round(end / MINUTE), bytes(values))

    def expire(self, cutoff: float) -> None:
        """Delete the days that start before `cutoff`."""
        self._days = {day: data for day, data in self._days.items() if day * DAY >= cutoff}

    def erase_range(self, start: float, end: float) -> None:
        """Mark the minutes that overlap [start, end) as unknown."""
        for day in list(self._days):
            first = max(start, day * DAY)
            last = min(end, (day + 1) * DAY)
            self._write_minutes(int(first // MINUTE), -int(-last // MINUTE), _UNKNOWN)

    def get_segments(self, start: float, end: float) -> list[ProbabilitySegment]:
        """Return the known segments in the interval, in order. They are split at UTC midnight."""
        segments: list[ProbabilitySegment] = []
        for day, data in sorted(self._days.items()):
            origin = day * DAY
            if origin >= end or origin + DAY <= start:
                continue
            boundaries = (np.flatnonzero(np.diff(np.frombuffer(data, np.uint32))) + 1).tolist()
            for first, last in pairwise([0, *boundaries, _MINUTES_PER_DAY]):
                segment_start = max(start, origin + first * MINUTE)
                segment_end = min(end, origin + last * MINUTE)
                values = data[first * _BYTES_PER_MINUTE : (first + 1) * _BYTES_PER_MINUTE]
                if segment_start < segment_end and values != _UNKNOWN:
                    fractions = [value / _SCALE for value in values]
                    segments.append(ProbabilitySegment(segment_start, segment_end, *fractions))
        return segments

    def _write_minutes(self, first: int, last: int, values: bytes) -> None:
        """Set the minutes from `first` up to `last`, counted from the epoch, to `values`."""
        while first < last:
            day, minute = divmod(first, _MINUTES_PER_DAY)
            count = min(last - first, _MINUTES_PER_DAY - minute)
            if (data := self._days.get(day)) is None:
                data = self._days[day] = bytearray(_UNKNOWN * _MINUTES_PER_DAY)
            data[minute * _BYTES_PER_MINUTE : (minute + count) * _BYTES_PER_MINUTE] = values * count
            first += count

    def serialize(self) -> JsonObject:
        """Serialize each day as compressed bytes in base64."""
        return {
            str(day): b64encode(zlib.compress(data)).decode() for day, data in self._days.items()
        }

    def restore(self, stored: JsonObject) -> None:
        self._days = {
            int(day): bytearray(zlib.decompress(b64decode(text))) for day, text in stored.items()
        }
