"""Filter for the burst of states that a hub sends when it restarts or reconnects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
import math
from typing import ClassVar

from ..units import DAY, MINUTE, Interval
from .estimators import estimate_poll_period
from .frames import Change
from .persistence import PersistentState

LOOKAHEAD = 6
"""The longest burst in seconds. A frame is processed only this long after its end."""
_MIN_ROOM_FRACTION = 0.7
_CERTAIN_ROOM_FRACTION = 0.85
_SIMULTANEOUS_WINDOW = 1.5
_OVERLAP_WINDOW = 2.0
_OVERLAP_TIMEOUT = 14 * DAY
_MIN_ROOM_CROSSING_TIME = 1.6
_RECONNECT_WINDOW = 2 * MINUTE
_RECENT_CHANGE_COUNT = 32

RoomIndices = Mapping[str, int]
"""The room index of each motion sensor, by key."""


def find_burst_candidates(
    changes: Sequence[Change], room_indices: RoomIndices, room_count: int
) -> list[float]:
    """Return the times of the onsets that are followed by enough others to start a burst."""
    times = [time for time, key, state in changes if state and key in room_indices]
    last_times = times[_compute_min_rooms(room_count) - 1 :]
    return [time for time, last in zip(times, last_times, strict=False) if last - time <= LOOKAHEAD]


def _compute_min_rooms(room_count: int) -> int:
    return max(3, math.ceil(_MIN_ROOM_FRACTION * room_count))


@dataclass(slots=True)
class StateBurstFilter(PersistentState):
    """Detects onsets in most rooms faster than a person can walk, unless the hub is polled."""

    TIME_FIELDS: ClassVar = ("burst_time", "reconnect_time", "overlap_time", "recent_times")

    burst_time: float = 0.0
    reconnect_time: float = 0.0
    overlap_time: float = 0.0
    """When most rooms, but not all, last had simultaneous onsets."""
    recent_times: list[float] = field(default_factory=list)
    """The times of the latest motion sensor changes, to detect polling."""

    @property
    def interval(self) -> Interval:
        """The interval around the latest burst in which no change counts as an event."""
        return self.burst_time - LOOKAHEAD, self.burst_time + 2 * LOOKAHEAD

    def record_changes(self, changes: Sequence[Change], room_indices: RoomIndices) -> None:
        """Add processed `changes` to `recent_times`."""
        newest_first = (time for time, key, _ in reversed(changes) if key in room_indices)
        self.recent_times += reversed(list(islice(newest_first, _RECENT_CHANGE_COUNT)))
        del self.recent_times[:-_RECENT_CHANGE_COUNT]

    def detect_burst(
        self, changes: Sequence[Change], room_indices: RoomIndices, room_count: int
    ) -> None:
        """Set `burst_time` if a burst starts in `changes`: those of a frame and its lookahead."""
        min_rooms = _compute_min_rooms(room_count)
        motion = [change for change in changes if change[1] in room_indices]
        onsets = [(time, room_indices[key]) for time, key, state in motion if state]
        for first in range(len(onsets) - min_rooms + 1):
            time = onsets[first][0]
            if onsets[first + min_rooms - 1][0] - time > LOOKAHEAD:
                continue
            earlier = [change[0] for change in motion if change[0] <= time]
            is_polled = estimate_poll_period(self.recent_times + earlier)
            if not is_polled and self._classify_onsets(onsets[first:], room_count):
                self.burst_time = time
                return

    def _classify_onsets(self, onsets: list[tuple[float, int]], room_count: int) -> bool:
        """Return whether `onsets` (time, room) start with a burst. Updates `overlap_time`."""
        start = onsets[0][0]
        min_rooms = _compute_min_rooms(room_count)

        def count_rooms(seconds: float) -> int:
            return len({room for time, room in onsets if time - start <= seconds})

        if start - self.reconnect_time < _RECONNECT_WINDOW:
            return count_rooms(LOOKAHEAD) >= min_rooms
        # Repeated simultaneous onsets mean that the sensors' fields of view overlap.
        has_overlap = start - self.overlap_time < _OVERLAP_TIMEOUT
        walking_time = _MIN_ROOM_CROSSING_TIME * (room_count - 2)
        window = min(walking_time, _OVERLAP_WINDOW if has_overlap else LOOKAHEAD)
        if count_rooms(window) >= max(min_rooms, _CERTAIN_ROOM_FRACTION * room_count):
            return True
        if count_rooms(_SIMULTANEOUS_WINDOW) < max(min_rooms, 4):
            return False
        self.overlap_time = start
        return not has_overlap
