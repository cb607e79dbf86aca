"""Samples event times and converts them to sensor pulses."""

import numpy as np
from numpy.typing import NDArray

from visitor_detection.engine.units import DAY

from .person import Activity
from .scenario import SimulationRandom

TimeArray = NDArray[np.float64]
Pulses = tuple[TimeArray, TimeArray]
"""The start times and end times of a sensor's on periods, in seconds."""


def merge_pulses(starts: TimeArray, ends: TimeArray) -> Pulses:
    """Return the union of the intervals, sorted. Gaps of up to 10 ms are closed."""
    if not len(starts):
        return starts, ends
    order = np.argsort(starts)
    starts = starts[order]
    ends = np.maximum.accumulate(ends[order])
    gap_indexes = np.flatnonzero(starts[1:] > ends[:-1] + 0.01)
    return starts[np.r_[0, gap_indexes + 1]], ends[np.r_[gap_indexes, -1]]


class EventSampler:
    """Samples event times between 0 and `seconds`."""

    def __init__(self, rng: SimulationRandom, seconds: float) -> None:
        self.rng = rng
        self.seconds = seconds
        self.random = np.random.default_rng(rng.getrandbits(64))

    def sample_movements(self, activities: list[Activity]) -> TimeArray:
        """Return the sorted times of a Poisson process at each activity's rate."""
        start, end, rate = (
            np.array([(activity.start, activity.end, activity.rate) for activity in activities])
            .reshape(-1, 3)
            .T
        )
        counts = self.random.poisson((end - start) * rate / 60)
        offsets = self.random.random(counts.sum()) * np.repeat(end - start, counts)
        return np.sort(np.repeat(start, counts) + offsets)

    def sample_bursts(self, activities: list[Activity]) -> TimeArray:
        """Like `sample_movements`, but in clusters of three on average, except for walking."""
        burst_starts = self.sample_movements(
            [
                activity._replace(rate=activity.rate / 3)
                for activity in activities
                if activity.pose != "walk"
            ]
        )
        burst_events = np.repeat(burst_starts, self.random.poisson(2, len(burst_starts)))
        burst_events += self.random.exponential(3, len(burst_events))
        walks = self.sample_movements(
            [activity for activity in activities if activity.pose == "walk"]
        )
        return np.sort(np.concatenate([burst_starts, burst_events, walks]))

    def subsample(self, times: TimeArray, probability: float) -> TimeArray:
        """Keep each of `times` with `probability`."""
        return times[self.random.random(len(times)) < probability]

    def sample_false_triggers(self, per_day: float) -> TimeArray:
        """Return uniformly distributed times, `per_day` a day on average."""
        return self.random.uniform(
            0, self.seconds, self.random.poisson(per_day * self.seconds / DAY)
        )

    def sample_false_bursts(self, per_day: float) -> TimeArray:
        """Return false triggers in `per_day` episodes a day, as from sunlight."""
        rng = self.rng
        return self.sample_movements(
            [
                Activity(
                    "", start, start + rng.sample_duration(5, 180), "", rng.log_uniform(0.1, 4), 0
                )
                for start in self.sample_false_triggers(per_day).tolist()
            ]
        )

    def sample_pulses(self, starts: TimeArray, seconds: float, sigma: float) -> Pulses:
        """Return pulses at `starts`, with log-normal durations around `seconds`."""
        return merge_pulses(
            starts, starts + 0.5 + self.random.lognormal(np.log(seconds), sigma, len(starts))
        )
