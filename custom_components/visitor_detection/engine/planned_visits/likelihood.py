"""The likelihood ratio of "the planned visit took place" to "it did not".

The ratio sums over all pairs of an arrival time `a` and a departure time `d`:

    p(a) * p(d - a) * door(a) * door(d) * motion(a, d)

`door` is the inverse rate of unrelated door events at a door event, and the chance that the door
missed the visitor elsewhere. `motion` is the likelihood ratio of two people to one between the two
times. All parameters are set by hand. Times are in minutes relative to the planned start.
"""

from collections.abc import Sequence
from dataclasses import dataclass
import math
from typing import Final, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

MODEL_VERSION: Final = 1
"""Raise it with any change to this model, so that decided visits are not evaluated again."""

type _Floats = NDArray[np.float64]

_ARRIVAL_DEGREES_OF_FREEDOM = 4
"""Heavy tails: about one arrival in twenty is over three scales off."""
_DURATION_DEGREES_OF_FREEDOM = 8
_FOLLOW_UP_SHARE = 0.5
"""The share of unrelated door openings that cause another one, such as a return."""
_FOLLOW_UP_MINUTES = 15.0
"""The mean delay of such an opening."""
_INNER_EVENT_RATIO = 0.6
"""How much less likely an unrelated door event is during a visit than without one."""
_MAX_MOTION_RATIO = 50.0
"""One period in 50 looks like company without a carer, which bounds what motion can prove."""
_UNRELATED_VISIT_RATE = 1 / 2000
"""Unplanned visits per waking minute: about one in two days."""
_UNMODELLED_RATIO = 0.01
"""The share of visits that leave no trace that this model knows of."""
_MIN_LOG_RATIO = -50.0
_MIN_DURATION = 1.0
_MIN_GRID_STEP = 2.0
_MAX_GRID_POINTS = 150


class Distribution(NamedTuple):
    """The location and scale of a Student's t-distribution."""

    location: float
    scale: float

    def update(self, samples: Sequence[float], prior_count: float) -> Self:
        """Return the estimate from `samples` and from this prior, worth `prior_count` samples."""
        count = prior_count + len(samples)
        location = (prior_count * self.location + sum(samples)) / count
        squares = prior_count * (self.scale**2 + (self.location - location) ** 2)
        squares += sum((sample - location) ** 2 for sample in samples)
        return type(self)(location, math.sqrt(squares / count))

    def compute_density(self, values: _Floats, degrees_of_freedom: int) -> _Floats:
        """Return the probability density at `values`."""
        exponent = (degrees_of_freedom + 1) / 2
        normalizer = math.gamma(exponent) / math.gamma(degrees_of_freedom / 2)
        normalizer /= math.sqrt(degrees_of_freedom * math.pi) * self.scale
        squares = ((values - self.location) / self.scale) ** 2
        return normalizer * (1 + squares / degrees_of_freedom) ** -exponent


@dataclass(frozen=True, slots=True)
class VisitPrior:
    """When a planned visit is expected, and how it shows at the door."""

    arrival: Distribution
    log_duration: Distribution
    window: tuple[float, float]
    """The visit overlaps this range."""
    extent: tuple[float, float]
    """The earliest arrival and the latest departure that are considered."""
    door_patterns: tuple[float, ...]
    """The probabilities that a working door reports both ends, one end and neither end."""
    competing_starts: Sequence[float] = ()
    """The starts of other planned visits, which can explain an arrival too."""


@dataclass(frozen=True, slots=True)
class Observations:
    """The sensor data around a planned visit."""

    now: float
    """The end of the data. A visit may still be under way then."""
    door_times: _Floats
    """The door events in ascending order, shape (n_events,)."""
    is_closing: NDArray[np.bool_]
    """Whether each event is the closing of a door that was held open, shape (n_events,)."""
    background_rate: float
    """Unrelated door events per minute."""
    door_coverage: float
    """The share of openings that the door sensors report, if they are alive."""
    dead_door_probability: float
    frame_edges: _Floats
    """The start and end of each frame, shape (n_frames, 2)."""
    company_log_ratios: _Floats
    """Each frame's log-likelihood ratio of company from motion and devices, shape (n_frames,)."""
    arrival_log_ratios: _Floats
    """Each frame's log-likelihood ratio of an arrival from devices, shape (n_frames,)."""


class Likelihood(NamedTuple):
    """The result of `compute_likelihood`."""

    ratio: float
    pattern_ratios: tuple[float, ...]
    """The parts of `ratio` for the three door patterns."""
    door_pair: tuple[int, int] | None
    """The indices of the best pair of door events, if such pairs make up most of `ratio`."""


def compute_likelihood(prior: VisitPrior, data: Observations) -> Likelihood:
    """Return the likelihood ratio of a visit that began by `data.now` to no visit."""
    first, last = prior.extent
    step = max(_MIN_GRID_STEP, (last - first) / _MAX_GRID_POINTS)
    grid = np.arange(first + step / 2, last, step)
    event_count = len(data.door_times)
    times = np.concatenate([data.door_times, grid])
    joint = _compute_timing_density(prior, times, data.now) * _compute_motion_ratios(data, times)
    before = np.searchsorted(data.door_times, times, "left")
    through = np.searchsorted(data.door_times, times, "right")
    joint *= _INNER_EVENT_RATIO ** np.maximum(before - through[:, None], 0)

    # An end that the door reports is a door event, or lies in the future. Any other is on the grid.
    reported = np.concatenate([1 / _compute_event_rates(data), step * (grid >= data.now)])
    unreported = np.concatenate([np.zeros(event_count), np.full(len(grid), step)])
    both, one, neither = _compute_pattern_probabilities(prior, data)
    door_terms = both * reported[:, None] * joint * reported
    one_end = np.einsum("i,ij,j", reported, joint + joint.T, unreported) / 2
    no_end = np.einsum("i,ij,j", unreported, joint, unreported)
    pattern_ratios = (float(door_terms.sum()), float(one * one_end), float(neither * no_end))
    ratio = _UNMODELLED_RATIO + sum(pattern_ratios)

    pairs = door_terms[:event_count, :event_count]
    if 2 * pairs.sum() <= ratio:
        return Likelihood(ratio, pattern_ratios, None)
    return Likelihood(ratio, pattern_ratios, divmod(int(pairs.argmax()), event_count))


def _compute_timing_density(prior: VisitPrior, times: _Floats, now: float) -> _Floats:
    """Return the prior density of arriving at `times[i]` and leaving at `times[j]`."""
    arrival = prior.arrival.compute_density(times, _ARRIVAL_DEGREES_OF_FREEDOM)
    competing = sum(
        prior.arrival.compute_density(times - start, _ARRIVAL_DEGREES_OF_FREEDOM)
        for start in prior.competing_starts
    )
    arrival *= arrival / (arrival + competing) * (times < min(now, prior.window[1]))
    durations = times - times[:, None]
    is_possible = (durations > _MIN_DURATION) & (times > prior.window[0])
    durations = np.maximum(durations, _MIN_DURATION)
    density = prior.log_duration.compute_density(np.log(durations), _DURATION_DEGREES_OF_FREEDOM)
    return np.asarray(arrival[:, None] * density / durations * is_possible)


def _compute_motion_ratios(data: Observations, times: _Floats) -> _Floats:
    """Return the likelihood ratio of company from `times[i]` to `times[j]`."""
    if not len(data.frame_edges):
        return np.ones((len(times), len(times)))
    totals = np.cumsum(data.company_log_ratios)
    totals_at_edges = np.stack([totals - data.company_log_ratios, totals], axis=1)
    cumulative = np.interp(times, data.frame_edges.ravel(), totals_at_edges.ravel())
    at_arrival = np.zeros(len(times))
    frames = np.searchsorted(data.frame_edges[:, 0], data.door_times, "right") - 1
    at_arrival[: len(frames)] = data.arrival_log_ratios[frames] * (frames >= 0)
    log_ratios = cumulative - (cumulative - at_arrival)[:, None]
    # Company that goes on after the departure points to an unrelated visit, which would explain
    # the motion before the departure just as well.
    later_maximum = np.where(times >= times[:, None], cumulative, -np.inf).max(axis=1)
    # An opening with no departure to match is as well explained by an unrelated visitor. Where the
    # door rarely opens, a larger share of its openings brings one.
    limits = np.full(log_ratios.shape, _MAX_MOTION_RATIO)
    openings_per_visit = data.background_rate / _UNRELATED_VISIT_RATE
    limits[: len(frames), len(frames) :] = np.clip(openings_per_visit, 1, _MAX_MOTION_RATIO)
    bounds = 1 + (limits - 1) * np.exp(cumulative - later_maximum)
    return np.asarray(1 / (np.exp(-np.maximum(log_ratios, _MIN_LOG_RATIO)) + 1 / bounds))


def _compute_event_rates(data: Observations) -> _Floats:
    """Return the rate of unrelated door events at each event, given the event before it."""
    delays = np.diff(data.door_times, prepend=-np.inf)
    follow_up_rates = _FOLLOW_UP_SHARE * np.exp(-delays / _FOLLOW_UP_MINUTES) / _FOLLOW_UP_MINUTES
    return np.asarray(data.background_rate + follow_up_rates * ~data.is_closing)


def _compute_pattern_probabilities(
    prior: VisitPrior, data: Observations
) -> tuple[float, float, float]:
    """Return the probabilities that the door reports both ends, one end and neither end now."""
    coverage = data.door_coverage
    alive = 1 - data.dead_door_probability
    uses_both, uses_one, _ = prior.door_patterns
    both = alive * uses_both * coverage**2
    one = alive * coverage * (2 * uses_both * (1 - coverage) + uses_one)
    return both, one, 1 - both - one
