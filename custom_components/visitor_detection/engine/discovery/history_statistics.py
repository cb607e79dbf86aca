"""Statistics of recorder history that identify entrance doors and residents before set-up."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, tzinfo
from itertools import chain, pairwise

from ..preprocessing.frames import Change
from ..units import HOUR, MINUTE

Histories = Mapping[str, Sequence[Change]]
"""State changes in chronological order, by entity id."""

_MIN_ABSENCE = 30 * MINUTE
_TRANSIT_TIME = 3 * MINUTE
_MAX_FALSE_ONSETS_PER_HOUR = 2
_MAX_MOTION_LEAD = 5
"""Seconds by which a motion sensor may report an arrival before the door does."""
_NIGHT_REFERENCE_TIME = 3 * HOUR
_MAX_TRACKER_LAG = 10 * MINUTE


def get_onset_times(changes: Sequence[Change]) -> list[float]:
    """Return the times of the off-to-on transitions in `changes`."""
    return [
        current[0] for previous, current in pairwise(changes) if previous[2] is False and current[2]
    ]


def count_absences(
    doors: Iterable[str], sensors: Iterable[str], histories: Histories, time_zone: tzinfo
) -> Counter[str]:
    """Count, for each door, the absences that began and ended with an opening of that door.

    An absence lasts at least `_MIN_ABSENCE`, contains no other opening and almost no motion, and is
    followed by motion.
    """
    openings = {door: get_onset_times(histories.get(door, ())) for door in doors}
    all_openings = sorted(chain(*openings.values()))
    motion_onsets = sorted(
        chain(*(get_onset_times(histories.get(sensor, ())) for sensor in sensors))
    )

    def is_absence(departure: float, arrival: float) -> bool:
        start = departure + _TRANSIT_TIME
        end = arrival - _MAX_MOTION_LEAD
        return (
            arrival - departure >= _MIN_ABSENCE
            and _count_between(motion_onsets, start, end)
            <= _MAX_FALSE_ONSETS_PER_HOUR * (arrival - departure) / HOUR
            and not _count_between(all_openings, start, end)
            and not _count_between(motion_onsets, arrival - _TRANSIT_TIME, end)
            and _count_between(motion_onsets, end, arrival + _TRANSIT_TIME) > 0
            # Excludes a night's sleep behind the door of a room that has no sensor.
            and not _spans_night(departure, arrival, time_zone)
        )

    return Counter(
        door for door, times in openings.items() for pair in pairwise(times) if is_absence(*pair)
    )


def arrivals_match_doors(person: str, doors: Iterable[str], histories: Histories) -> bool:
    """Return whether a door opens at 3 or more, and at least 80%, of `person`'s arrivals."""
    openings = sorted(chain(*(get_onset_times(histories.get(door, ())) for door in doors)))
    arrivals = get_onset_times(histories.get(person, ()))
    matched_count = sum(
        _count_between(openings, time - _MAX_TRACKER_LAG, time + _MAX_TRACKER_LAG) > 0
        for time in arrivals
    )
    return matched_count >= max(3, 0.8 * len(arrivals))


def compute_on_fraction(changes: Sequence[Change], until: float) -> float:
    """Return the fraction of the time with a known state, up to `until`, that the state was on."""
    seconds: Counter[bool | None] = Counter()
    for (time, _, state), (end, _, _) in pairwise([*changes, (until, "", None)]):
        seconds[None if state is None else bool(state)] += round(end - time)
    return seconds[True] / max(1, seconds[True] + seconds[False])


def _count_between(times: list[float], start: float, end: float) -> int:
    """Return how many of the sorted `times` lie in the closed interval from `start` to `end`."""
    return bisect_right(times, end) - bisect_left(times, start)


def _spans_night(start: float, end: float, time_zone: tzinfo) -> bool:
    """Return whether the interval from `start` to `end` contains 03:00 local time."""
    first, last = (
        datetime.fromtimestamp(t - _NIGHT_REFERENCE_TIME, time_zone) for t in (start, end)
    )
    return first.date() != last.date()
