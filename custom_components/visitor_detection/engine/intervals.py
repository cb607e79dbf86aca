"""Arithmetic on lists of time intervals that are sorted and do not overlap."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from operator import itemgetter

from .units import Interval

_INTERVAL_START = itemgetter(0)
_INTERVAL_END = itemgetter(1)


def clip_intervals(intervals: list[Interval], start: float, end: float) -> list[Interval]:
    """Return the parts of `intervals` that lie between `start` and `end`."""
    first_index = bisect_right(intervals, start, key=_INTERVAL_END)
    end_index = bisect_left(intervals, end, key=_INTERVAL_START)
    return [(max(left, start), min(right, end)) for left, right in intervals[first_index:end_index]]


def subtract_interval(intervals: list[Interval], start: float, end: float) -> list[Interval]:
    """Return the parts of `intervals` that lie outside `start` to `end`."""
    before = [(left, min(right, start)) for left, right in intervals if left < start]
    after = [(max(left, end), right) for left, right in intervals if right > end]
    return sorted(before + after)


def complement_intervals(bounds: Interval, excluded: Iterable[Interval]) -> list[Interval]:
    """Return the parts of `bounds` outside `excluded`, which may be unsorted and overlap."""
    start, end = bounds
    parts = []
    for excluded_start, excluded_end in (*sorted(excluded), (end, end)):
        if start < min(excluded_start, end):
            parts.append((start, min(excluded_start, end)))
        start = max(start, excluded_end)
    return parts


def merge_intervals(intervals: list[Interval]) -> list[Interval]:
    """Sort arbitrary `intervals`, and merge those that overlap or touch."""
    merged: list[Interval] = []
    for start, end in sorted(intervals):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        else:
            merged.append((start, end))
    return merged


def sum_durations(intervals: list[Interval]) -> float:
    """Return the total duration of `intervals` in seconds."""
    return sum(end - start for start, end in intervals)
