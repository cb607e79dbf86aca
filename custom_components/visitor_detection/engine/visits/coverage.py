"""When the home was monitored and how completely, and when it was empty."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
import math
from operator import itemgetter
from typing import NamedTuple

from ..intervals import clip_intervals, merge_intervals, subtract_interval
from ..units import MINUTE, Interval

MIN_GAP_DURATION = 3 * MINUTE
"""A shorter gap is discarded when the next one starts."""
MIN_ROOM_COVERAGE = 0.5
"""Time with a lower room coverage is a gap."""
_MIN_LEVEL_CHANGE = 0.1
_CHANGE_TIME = itemgetter(0)


class CoverageLevel(NamedTuple):
    """The coverage of the rooms and of the doors in an interval, each from 0 to 1."""

    start: float
    end: float
    rooms: float
    doors: float


class SensorStatus(NamedTuple):
    """The columns of a frame that determine its coverage."""

    room_coverage: float
    door_coverage: float
    observed: bool
    door_monitored: bool
    ignored: bool


class Coverage:
    """The coverage history. All lists are sorted by time."""

    def __init__(self) -> None:
        self.gaps: list[Interval] = []
        """The intervals in which a visit could not have been detected."""
        self.excluded_intervals: list[Interval] = []
        """Completed pauses and erased ranges."""
        self.invalidated_intervals: list[Interval] = []
        """Intervals whose data proved invalid later, after a hub stall or a clock rollback."""
        self.level_changes: list[tuple[float, float, float]] = []
        """The time, room coverage and door coverage of each change in level."""
        self.paused_since: float | None = None
        self.start_time = 0.0
        """When monitoring started, or 0."""
        self.processed_until = 0.0
        """The end of the last processed minute."""

    def get_gaps(self, start: float, end: float) -> list[Interval]:
        """Return the gaps up to `processed_until`, clipped to `start` and `end`."""
        return clip_intervals(self.gaps if self.processed_until else [(0.0, math.inf)], start, end)

    def is_excluded(self, start: float, end: float) -> bool:
        """Return whether `start` to `end` overlaps a pause or an erased range."""
        if self.paused_since is not None and end > self.paused_since:
            return True
        excluded = self.excluded_intervals
        return bool(excluded and excluded[-1][1] > start and clip_intervals(excluded, start, end))

    def get_invalid_intervals(self, start: float, end: float) -> list[Interval]:
        """Return the paused, erased and invalidated time, in which detections are discarded."""
        current_pause = [] if self.paused_since is None else [(self.paused_since, math.inf)]
        return merge_intervals(
            clip_intervals(self.excluded_intervals, start, end)
            + clip_intervals(self.invalidated_intervals, start, end)
            + clip_intervals(current_pause, start, end)
        )

    @property
    def monitored_until(self) -> float:
        """Return the start of the gap that includes the last minute, or else `processed_until`."""
        is_in_gap = self.gaps and self.gaps[-1][1] >= self.processed_until - MINUTE
        return self.gaps[-1][0] if is_in_gap else self.processed_until

    def get_levels(self, start: float, end: float) -> list[CoverageLevel]:
        """Return the coverage levels up to `processed_until`, clipped to `start` and `end`."""
        end = min(end, self.processed_until)
        if start >= end:
            return []
        first_index = max(0, bisect_right(self.level_changes, start, key=_CHANGE_TIME) - 1)
        changes = self.level_changes[
            first_index : bisect_left(self.level_changes, end, key=_CHANGE_TIME)
        ]
        level_ends = [*(change[0] for change in changes[1:]), end]
        return [
            CoverageLevel(max(start, time), level_end, rooms, doors)
            for (time, rooms, doors), level_end in zip(changes, level_ends, strict=False)
        ]

    def record_level(self, time: float, rooms: float, doors: float) -> None:
        """Record the coverage from `time` on. Small changes are dropped, to limit storage."""
        if self.level_changes:
            last_time, last_rooms, last_doors = self.level_changes[-1]
            if not (_is_significant(last_rooms, rooms) or _is_significant(last_doors, doors)):
                return
            if last_time >= time:
                self.level_changes.pop()
        self.level_changes.append((time, round(rooms, 2), round(doors, 2)))

    def set_levels(self, start: float, end: float, levels: list[CoverageLevel]) -> None:
        """Replace the coverage levels from `start` to `end` with `levels`."""
        changes = [(level.start, level.rooms, level.doors) for level in levels]
        changes += [(end, level.rooms, level.doors) for level in self.get_levels(end, end + 1)]
        first_index = bisect_left(self.level_changes, start, key=_CHANGE_TIME)
        end_index = bisect_right(self.level_changes, end, key=_CHANGE_TIME)
        self.level_changes[first_index:end_index] = changes

    def extend_gap(self, end: float) -> None:
        """Advance `processed_until` to `end`, and record that time as a gap."""
        start = self.processed_until
        gaps = self.gaps
        if gaps and gaps[-1][1] >= start:
            start = gaps.pop()[0]
        elif gaps and gaps[-1][1] - gaps[-1][0] < MIN_GAP_DURATION:
            gaps.pop()
        gaps.append((start, end))
        self.start_time = self.start_time or end
        self.processed_until = end

    def mark_unmonitored(self, start: float, end: float) -> None:
        """Turn the processed time from `start` to `end` into a gap with zero coverage."""
        if start < (end := min(end, self.processed_until)):
            self.gaps = merge_intervals([*self.gaps, (start, end)])
            self.set_levels(start, end, [CoverageLevel(start, end, 0.0, 0.0)])

    def fill_gaps(self, start: float, end: float, still_missing: list[Interval]) -> None:
        """Remove the gaps from `start` to `end`, except in `still_missing` and in invalid time."""
        if start < end:
            unfilled = clip_intervals(
                merge_intervals(still_missing + self.get_invalid_intervals(start, end)), start, end
            )
            remaining = [
                gap for interval in unfilled for gap in clip_intervals(self.gaps, *interval)
            ]
            self.gaps = merge_intervals(subtract_interval(self.gaps, start, end) + remaining)

    def resume(self, now: float) -> None:
        """End the current pause, and record it as an excluded interval."""
        if self.paused_since is not None:
            self.excluded_intervals = merge_intervals(
                [*self.excluded_intervals, (min(self.paused_since, now), now)]
            )
            self.paused_since = None

    def handle_clock_rollback(self, now: float) -> None:
        """Discard everything after `now`, to which the clock was set back."""
        self.gaps = subtract_interval(self.gaps, now, math.inf)
        self.excluded_intervals = subtract_interval(self.excluded_intervals, now, math.inf)
        self.invalidated_intervals = subtract_interval(self.invalidated_intervals, now, math.inf)
        del self.level_changes[bisect_left(self.level_changes, now, key=_CHANGE_TIME) :]
        self.processed_until = now
        self.start_time = min(self.start_time, now)


def _is_significant(recorded: float, level: float) -> bool:
    """Return whether `level` differs enough from `recorded`, or has just reached 0 or 1."""
    return abs(recorded - level) >= _MIN_LEVEL_CHANGE or (recorded != level and level in (0, 1))


class Absences:
    """The sorted absences that have ended."""

    def __init__(self) -> None:
        self.intervals: list[Interval] = []

    def get_overlapping(self, start: float, end: float) -> list[Interval]:
        """Return the absences that overlap `start` to `end`, unclipped."""
        return self.intervals[self._get_slice(start, end)]

    def revise(
        self,
        since: float,
        finalized_until: float,
        detected: Sequence[Interval],
        invalid: list[Interval],
    ) -> None:
        """Replace the absences that start from `since` and end after `finalized_until`.

        One that started before `since` is kept, because `detected` has only the rest of it. An
        absence that overlaps one of the `invalid` intervals is left out.
        """
        intervals = self.intervals
        while intervals and intervals[-1][0] >= since and intervals[-1][1] > finalized_until:
            intervals.pop()
        for start, end in detected:
            if end <= finalized_until or clip_intervals(invalid, start, end):
                continue
            previous_end = intervals[-1][1] if intervals else 0.0
            if start >= previous_end:
                intervals.append((start, end))
            elif previous_end > finalized_until:
                intervals[-1] = (intervals[-1][0], max(end, previous_end))
            else:
                intervals.append((previous_end, end))

    def replace_range(self, start: float, end: float, absences: list[Interval]) -> None:
        """Replace the time from `start` to `end` with that time of `absences`."""
        self.intervals = merge_intervals(
            subtract_interval(self.intervals, start, end) + clip_intervals(absences, start, end)
        )

    def erase_range(self, start: float, end: float) -> None:
        """Delete every absence that overlaps `start` to `end`."""
        del self.intervals[self._get_slice(start, end)]

    def _get_slice(self, start: float, end: float) -> slice:
        first_index = bisect_right(self.intervals, start, key=itemgetter(1))
        return slice(first_index, bisect_left(self.intervals, end, key=itemgetter(0)))
