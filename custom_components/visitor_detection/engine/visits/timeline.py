"""Per-minute room activity and data availability, door openings and rings of the last 35 days."""

from bisect import bisect_left, bisect_right
from itertools import filterfalse
import re

import numpy as np
from numpy.typing import NDArray

from ..config import Layout
from ..intervals import merge_intervals
from ..preprocessing.frames import FrameBatch
from ..units import DAY, MINUTE, Interval, JsonObject

RETENTION_DAYS = 35
_MINUTES_PER_DAY = DAY // MINUTE
_LONG_OPEN_SECONDS = 90
# Room codes are odd, so even keys are free for the other bit sets.
_OBSERVED = 0
_DOOR_UNMONITORED = 2


class Timeline:
    """Stores one bit per minute for each UTC day and room code."""

    def __init__(self, layout: Layout) -> None:
        self._room_codes = [room.code for room in layout.rooms]
        self._room_masks = 1 << np.arange(len(layout.rooms))[:, None]
        self._days: dict[int, dict[int, int]] = {}
        self._processed_until = 0
        self.openings: list[float] = []
        self.late_closings: list[float] = []
        """The closings that came over `_LONG_OPEN_SECONDS` after an opening, and are not one."""
        self.rings: list[float] = []

    def add_batch(self, batch: FrameBatch) -> None:
        """Add the frames of `batch`, which lies within one UTC day, except those already added."""
        start = max(batch.start, self._processed_until)
        if start >= batch.end:
            return
        self._processed_until = batch.end
        self.openings += [time for time in batch.openings if time >= start]
        for time in batch.closings:
            index = bisect_right(self.openings, time)
            if time >= start and index and time - self.openings[index - 1] > _LONG_OPEN_SECONDS:
                self.late_closings.append(time)
        self.rings += [time for time in batch.rings if time >= start]
        frames = batch.frames[(start - batch.start) // MINUTE :]
        flags = np.empty((2 + len(self._room_codes), len(frames)), bool)
        flags[0] = observed = frames["observed"]
        flags[1] = ~frames["door_monitored"]
        flags[2:] = frames["active_rooms"] & self._room_masks
        rows = np.packbits(flags & observed, axis=1, bitorder="little")
        day, offset = divmod(start // MINUTE, _MINUTES_PER_DAY)
        for key, row in zip((_OBSERVED, _DOOR_UNMONITORED, *self._room_codes), rows, strict=True):
            if bits := int.from_bytes(row.tobytes(), "little"):
                bit_sets = self._days.setdefault(day, {})
                bit_sets[key] = bit_sets.get(key, 0) | bits << offset

    def merge_from(self, other: Timeline, has_doors: bool) -> None:
        """Overwrite this timeline with `other` in the minutes that `other` observed."""
        other_days = other._days

        def is_replaced(time: float) -> bool:
            day, minute = divmod(int(time) // MINUTE, _MINUTES_PER_DAY)
            bit_sets = other_days.get(day, {})
            unmonitored = bit_sets.get(_DOOR_UNMONITORED, 0) * has_doors
            return bool((bit_sets.get(_OBSERVED, 0) & ~unmonitored) >> minute & 1)

        self.openings[:] = sorted({*filterfalse(is_replaced, self.openings), *other.openings})
        self.late_closings = sorted(
            {*filterfalse(is_replaced, self.late_closings), *other.late_closings}
        )
        self.rings = sorted({*filterfalse(is_replaced, self.rings), *other.rings})
        for day, new in other_days.items():
            old = self._days.get(day, {})
            mask = ~new.get(_OBSERVED, 0)
            self._days[day] = {key: old.get(key, 0) & mask | new.get(key, 0) for key in old | new}
        self._processed_until = max(self._processed_until, other._processed_until)

    def handle_clock_rollback(self, now: int) -> None:
        """Erase everything after `now`, because the clock was set back."""
        self.erase_range(now, max(now, self._processed_until) + DAY)
        self._processed_until = now

    def has_door_opened(self, start: float, end: float) -> bool | None:
        """Return whether a door opened in the interval, or None if it may have gone unreported."""
        if self.get_openings(start, end):
            return True
        unmonitored = self.get_gaps(start, end) or self._find_runs(_DOOR_UNMONITORED, 1, start, end)
        return None if unmonitored else False

    def get_openings(self, start: float, end: float) -> list[float]:
        """Return the times of the door openings in [start, end)."""
        return self.openings[bisect_left(self.openings, start) : bisect_left(self.openings, end)]

    def get_door_events(self, start: float, end: float) -> list[float]:
        """Return the sorted times of the openings and the late closings in [start, end)."""
        closings = [time for time in self.late_closings if start <= time < end]
        return sorted(self.get_openings(start, end) + closings)

    def get_activity(self, code: int, start: float, end: float) -> list[Interval]:
        """Return the intervals in which the room with `code` was active."""
        return self._find_runs(code, 1, start, end)

    def count_active_rooms(self, start: float, end: float) -> NDArray[np.int16]:
        """Return the number of active rooms in each minute, with shape (minute_count,)."""
        first = int(start // MINUTE)
        count = max(0, int((end - start) // MINUTE))
        first_day, offset = divmod(first, _MINUTES_PER_DAY)
        packed = b"".join(
            self._days.get(day, {}).get(code, 0).to_bytes(_MINUTES_PER_DAY // 8, "little")
            for code in self._room_codes
            for day in range(first_day, (first + count) // _MINUTES_PER_DAY + 1)
        )
        bits = np.unpackbits(np.frombuffer(packed, np.uint8), bitorder="little")
        rooms = bits.reshape(len(self._room_codes), -1)[:, offset : offset + count]
        return np.asarray(rooms.sum(0, np.int16))

    def get_gaps(self, start: float, end: float) -> list[Interval]:
        """Return the intervals without data, which include expired and unprocessed time."""
        first = max(start, min(self._days, default=0) * DAY)
        last = min(end, (max(self._days, default=0) + 1) * DAY)
        if first >= last or not self._days:
            return [(start, end)] if start < end else []
        gaps = [(start, first), *self._find_runs(_OBSERVED, 0, first, last), (last, end)]
        return merge_intervals([gap for gap in gaps if gap[0] < gap[1]])

    def _find_runs(self, key: int, bit: int, start: float, end: float) -> list[Interval]:
        """Return the intervals in which the bit set `key` has the value `bit`."""
        days = range(
            max(int(start // DAY), min(self._days, default=0)),
            min(int(end // DAY), max(self._days, default=0)) + 1,
        )
        text = "".join(f"{self._days.get(day, {}).get(key, 0):01440b}"[::-1] for day in days)
        origin = days.start * DAY
        runs = (
            (max(start, origin + run.start() * MINUTE), min(end, origin + run.end() * MINUTE))
            for run in re.finditer(f"{bit}+", text)
        )
        return [run for run in runs if run[0] < run[1]]

    def erase_range(self, start: float, end: float) -> None:
        """Erase the minutes that overlap [start, end), and the events in it."""
        for day, bit_sets in list(self._days.items()):
            first = max(0, int((start - day * DAY) // MINUTE))
            last = min(_MINUTES_PER_DAY, -int((day * DAY - end) // MINUTE))
            if last - first == _MINUTES_PER_DAY:
                del self._days[day]
            elif first < last:
                erased = (1 << last) - (1 << first)
                self._days[day] = {key: bits & ~erased for key, bits in bit_sets.items()}
        self.openings = [time for time in self.openings if not start <= time < end]
        self.late_closings = [time for time in self.late_closings if not start <= time < end]
        self.rings = [time for time in self.rings if not start <= time < end]

    def serialize(self) -> JsonObject:
        """Serialize the state. Bit sets are hexadecimal strings."""
        return {
            "days": {
                str(day): {str(key): f"{bits:x}" for key, bits in bit_sets.items()}
                for day, bit_sets in self._days.items()
            },
            "processed_until": self._processed_until,
            "openings": list(self.openings),
            "late_closings": list(self.late_closings),
            "rings": list(self.rings),
        }

    def restore(self, stored: JsonObject) -> None:
        self._days = {
            int(day): {int(key): int(text, 16) for key, text in bit_sets.items()}
            for day, bit_sets in stored["days"].items()
        }
        self.openings = [float(time) for time in stored["openings"]]
        self.late_closings = list(stored["late_closings"])
        self.rings = list(stored["rings"])
        self._processed_until = int(stored["processed_until"])
