"""The home's transition and emission parameters, and their estimation (the M-step of EM)."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ...config import Layout
from .features import combine_by_room, find_room_offsets
from .frames import (
    BYTE_SCALE,
    FRAMES_PER_DAY,
    MAX_FRAME_COUNT,
    ONSET_BIT,
    SLOTS_PER_DAY,
    SLOTS_PER_WEEK,
    Activity,
    Array,
    Frames,
    OpeningType,
    TransitionEvent,
)
from .hyperparameters import Hyperparameters, Prior
from .linalg import multiply_matrices
from .topology import ARRIVALS, CROSSINGS, EVENT_COUNT, IDLE_OPENINGS, OPENS_DOOR

_BIN_COUNT = 8
_FRAME_COUNTS = np.arange(MAX_FRAME_COUNT + 1)
_INACTIVITY_BINS = np.searchsorted([1, 2, 4, 8, 16, 32, 64], _FRAME_COUNTS, "right")
_DOOR_BINS = np.searchsorted([2, 3, 5, 9, 16, 31, 61], _FRAME_COUNTS, "right")

_SLOT_HOURS = np.arange(SLOTS_PER_DAY) / 4
_DAILY_PROFILE = np.interp(_SLOT_HOURS, [0, 5.5, 8, 19, 23, 24], [0.12, 0.1, 1.6, 1.6, 0.3, 0.12])
"""The prior shape of every event rate over the local day."""
_DAILY_PROFILE /= _DAILY_PROFILE.mean()
_EMPTY_ACTIVITY_COUNTS = np.array([100, 0.7, 1, 0.1])
"""Pseudocounts of each `Activity` in an empty home. The frames of a pet soon outweigh them."""
_CLUSTERING_PRIOR_COUNT = 3
_MAX_OPENING_RATE = 0.3
_MAX_CROSSING_RATIO = 20
_INACTIVE_CROSSING_FACTOR = 0.03


@dataclass(frozen=True)
class HmmParameters:
    """Lookup tables, indexed by the columns of a frame."""

    event_rates: Array
    """Rate per frame, shape (SLOTS_PER_WEEK, n_events)."""
    clustering_factors: Array
    """Factor on the rates by `frames_since_door`, shape (MAX_FRAME_COUNT + 1, n_events)."""
    motion_factors: Array
    """Factor on the rates at an opening with motion and without, shape (2, n_events)."""
    report_probabilities: Array
    """Probability that a working door sensor reports each event, shape (n_events,)."""
    awake: Array
    """Probability that the resident is awake, shape (SLOTS_PER_WEEK,)."""
    empty_log_ratios: Array
    """Empty against occupied, shape (2, n_rooms, MAX_FRAME_COUNT + 1, n_activities)."""
    room_offsets: Array
    crossing_weights: Array
    """Naive Bayes for a door crossing: a bias, then a weight for an onset in each room."""

    def get_empty_evidence(self, frames: Frames) -> Array:
        """Return the log-likelihood ratio of an empty home, shape (n_frames,)."""
        return np.asarray(
            self.empty_log_ratios[
                _is_inactive_since_door(frames).view(np.uint8),
                frames["last_room"],
                frames["inactive_frames"],
                frames["activity"],
            ]
        )

    def compute_crossing_ratios(self, frames: Frames) -> Array:
        """Return the likelihood ratio of an unreported door crossing, shape (n_frames,)."""
        onsets = _find_room_onsets(frames, self.room_offsets)
        ratios = _compute_crossing_ratios(onsets, self.crossing_weights)
        ratios[frames["activity"] == Activity.NONE.value] *= _INACTIVE_CROSSING_FACTOR
        ratios[frames["room_coverage"] == 0] = 1
        return ratios


def estimate_parameters(
    layout: Layout, frames: Frames, hyperparameters: Hyperparameters
) -> HmmParameters:
    """Return the posterior means, from the expected counts in the frames' posterior columns."""
    monitored = frames["room_coverage"] > 0
    if not monitored.all():
        frames = frames.compress(monitored)
    # Few frames have an event, so the event counts are computed on those frames alone.
    has_event = frames["has_opening"].copy()
    has_event[np.flatnonzero(frames["event_posterior"]) // EVENT_COUNT] = True
    events = frames.compress(has_event)
    event_counts = events["event_posterior"] / BYTE_SCALE

    slots = frames["slot"].astype(np.intp)
    empty = frames["empty_posterior"] / BYTE_SCALE
    alone = np.maximum(0, 1 - empty - frames["visitor_posterior"] / BYTE_SCALE)
    room_offsets = find_room_offsets(layout.sensor_room_indexes)
    onsets = _find_room_onsets(frames, room_offsets)
    awake = _estimate_awake_probabilities(slots, onsets, 1 - empty)

    estimator = _RateEstimator(frames, events, alone, hyperparameters)
    idle_rates, clustering = estimator.estimate_idle_rates()
    event_rates = estimator.estimate_event_rates(idle_rates, awake)

    crossings = event_counts[:, : TransitionEvent.COMPANION_ARRIVAL].sum(axis=1)
    crossings[events["has_opening"]] *= 0.3
    background = alone * awake[slots] * ~frames["has_opening"]
    empty_log_ratios = _estimate_empty_log_ratios(frames, empty, len(layout.rooms))
    return HmmParameters(
        event_rates=event_rates,
        clustering_factors=_build_clustering_factors(clustering, event_rates),
        motion_factors=_estimate_motion_factors(events, event_counts),
        report_probabilities=_estimate_report_probabilities(events, event_counts, hyperparameters),
        awake=awake,
        empty_log_ratios=empty_log_ratios * hyperparameters.empty_evidence_weight,
        room_offsets=room_offsets,
        crossing_weights=_fit_crossing_weights(onsets, background, onsets[has_event], crossings),
    )


class _RateEstimator:
    """Estimates the rate of each event in each slot as expected count over exposure."""

    def __init__(
        self, frames: Frames, events: Frames, alone: Array, hyperparameters: Hyperparameters
    ) -> None:
        self._hyperparameters = hyperparameters
        self._day_count = len(frames) / FRAMES_PER_DAY
        self._events = events
        self._counts = events["event_posterior"] / BYTE_SCALE
        # An event starts from the state of the previous frame.
        exposure = np.concatenate([alone[:1], alone[:-1]])
        slots = frames["slot"].astype(np.intp)
        self._exposure = np.bincount(slots, exposure, SLOTS_PER_WEEK)
        cells = slots * _BIN_COUNT + _DOOR_BINS.take(frames["frames_since_door"])
        self._door_exposure = np.bincount(
            cells, exposure * frames["door_coverage"] / BYTE_SCALE, SLOTS_PER_WEEK * _BIN_COUNT
        ).reshape(SLOTS_PER_WEEK, _BIN_COUNT)
        """Exposure with a working door sensor, by slot and by time since the last opening."""

    def _estimate_weekly_rates(self, counts: Array, exposure: Array, prior: Prior) -> Array:
        """Return a rate for each slot: the home's mean, times a daily and a weekday profile.

        `counts` has one entry for each event frame, and `exposure` one for each slot.
        """
        hyperparameters = self._hyperparameters
        counts = np.bincount(self._events["slot"], counts, SLOTS_PER_WEEK).reshape(7, -1)
        exposure = exposure.reshape(7, -1)
        day_count = (exposure * _DAILY_PROFILE).sum() / FRAMES_PER_DAY
        rates = _compute_posterior_mean(counts.sum(), day_count, prior) / FRAMES_PER_DAY
        daily_rates = rates * _DAILY_PROFILE

        bandwidth = hyperparameters.time_of_day_bandwidth_hours
        kernel = _build_time_of_day_kernel(bandwidth)
        pseudocount = hyperparameters.time_of_day_prior_count / SLOTS_PER_DAY
        expected = exposure.sum(axis=0) * daily_rates
        daily_rates *= (counts.sum(axis=0) @ kernel + pseudocount) / (
            expected @ kernel + pseudocount
        )

        kernel = _build_time_of_day_kernel(2 * bandwidth)
        # The kernel spans about five standard deviations, of four slots per hour.
        pseudocount = hyperparameters.weekday_prior_count / (5 * 2 * bandwidth * 4)
        factors = (counts @ kernel + pseudocount) / (
            (exposure * daily_rates) @ kernel + pseudocount
        )
        return np.asarray(daily_rates * factors).ravel()

    def estimate_idle_rates(self) -> tuple[Array, Array]:
        """Return the idle opening rate by slot, and its factor by time since the last opening."""
        counts = self._counts[:, TransitionEvent.IDLE]
        bin_counts = np.bincount(_DOOR_BINS[self._events["frames_since_door"]], counts, _BIN_COUNT)
        prior_clustering = np.array(self._hyperparameters.opening_clustering)
        clustering = prior_clustering
        for _ in range(2):
            rates = self._estimate_weekly_rates(
                counts, self._door_exposure @ clustering, self._hyperparameters.idle_openings
            )
            clustering = (bin_counts + _CLUSTERING_PRIOR_COUNT) / (
                rates @ self._door_exposure + _CLUSTERING_PRIOR_COUNT / prior_clustering
            )
        return rates, clustering

    def estimate_event_rates(self, idle_rates: Array, awake: Array) -> Array:
        """Return the rates, shape (SLOTS_PER_WEEK, n_events).

        The rate of an event that ends a state is a fraction of that state's exit rate.
        """
        event = TransitionEvent
        hyperparameters = self._hyperparameters
        counts = self._counts
        totals = counts.sum(axis=0)
        rates = np.ones((EVENT_COUNT, SLOTS_PER_WEEK))

        visit_rates = self._estimate_weekly_rates(
            counts[:, ARRIVALS].sum(axis=1), self._exposure, hyperparameters.visits
        )
        visits_per_day = visit_rates.mean() * FRAMES_PER_DAY
        visit_rates *= min(1, hyperparameters.max_visits_per_day / visits_per_day)
        class_counts = totals[ARRIVALS] + 5 * np.array(hyperparameters.visit_class_fractions)
        rates[ARRIVALS] = np.outer(_normalize(class_counts), visit_rates)

        joint_departures = _compute_posterior_mean(
            totals[event.JOINT_DEPARTURE],
            totals[event.JOINT_DEPARTURE] + totals[event.VISITOR_DEPARTURE],
            hyperparameters.joint_departures,
        )
        rates[event.VISITOR_DEPARTURE] = 1 - joint_departures
        rates[event.JOINT_DEPARTURE] = joint_departures
        rates[event.GUEST_DEPARTURE] = (1 - joint_departures) * np.maximum(awake, 0.1)
        rates[event.GUEST_JOINT_DEPARTURE] = hyperparameters.guest_joint_departure_weight
        base_rate, night_rate = hyperparameters.stay_on_rates
        rates[event.STAY_ON] = base_rate + night_rate * (1 - awake) ** 2

        return_count = totals[event.JOINT_ARRIVAL] + totals[event.RESIDENT_RETURN]
        joint_arrivals = _compute_posterior_mean(
            totals[event.JOINT_ARRIVAL], return_count, hyperparameters.joint_arrivals
        )
        companion_count = totals[event.COMPANION_ARRIVAL] + totals[event.RETURN_WITH_COMPANION]
        companions = _compute_posterior_mean(
            companion_count,
            companion_count + return_count + totals[event.IDLE],
            hyperparameters.companions,
        )
        companions *= min(1, self._day_count / hyperparameters.companion_warmup_days) ** 3
        rates[[event.RESIDENT_DEPARTURE, event.DEPARTURE_WITH_COMPANION]] = (
            self._estimate_weekly_rates(
                counts[:, event.RESIDENT_DEPARTURE], self._exposure, hyperparameters.absences
            )
        )
        rates[event.RESIDENT_RETURN] = max(0.1, 1 - joint_arrivals - companions)
        rates[event.JOINT_ARRIVAL] = joint_arrivals
        rates[event.RETURN_WITH_COMPANION] = companions

        rates[[event.IDLE, event.COMPANION_DEPARTURE]] = idle_rates
        rates[event.COMPANION_ARRIVAL] = companions * idle_rates
        rates[event.IDLE_WITH_VISITOR] = (
            idle_rates + hyperparameters.idle_openings_with_visitor / FRAMES_PER_DAY
        )
        door_exposure = self._door_exposure.sum(axis=1)
        for start, prior in (
            (event.SIDE_ARRIVAL, hyperparameters.side_visits),
            (event.SHORT_PAIR_START, hyperparameters.opening_pairs),
            (event.LONG_PAIR_START, hyperparameters.opening_pairs),
        ):
            rates[start] = self._estimate_weekly_rates(counts[:, start], door_exposure, prior)
        return rates.T.copy()


def _compute_posterior_mean(count: float, total: float, prior: Prior) -> float:
    return float((count + prior.mean * prior.weight) / (total + prior.weight))


def _normalize(counts: Array) -> Array:
    return np.asarray(counts / counts.sum(axis=-1, keepdims=True))


@lru_cache(maxsize=8)
def _build_time_of_day_kernel(bandwidth_hours: float) -> Array:
    """Return a circular Gaussian smoothing matrix, shape (SLOTS_PER_DAY, SLOTS_PER_DAY)."""
    distances = (_SLOT_HOURS[:, None] - _SLOT_HOURS + 12) % 24 - 12
    return _normalize(np.exp(-0.5 * (distances / bandwidth_hours) ** 2))


def _build_clustering_factors(clustering: Array, event_rates: Array) -> Array:
    """Expand the idle openings' `clustering`, shape (n_bins,), to all events and frame counts."""
    event = TransitionEvent
    factors = np.ones((EVENT_COUNT, _BIN_COUNT))
    idle_events = [
        event.IDLE,
        event.IDLE_WITH_VISITOR,
        event.COMPANION_ARRIVAL,
        event.COMPANION_DEPARTURE,
    ]
    max_factor = _MAX_OPENING_RATE / event_rates[:, event.IDLE_WITH_VISITOR].max()
    factors[idle_events] = np.minimum(clustering, max_factor)
    departures = [event.RESIDENT_DEPARTURE, event.DEPARTURE_WITH_COMPANION]
    factors[departures] = np.sqrt(np.maximum(clustering, 1))
    return factors.T[_DOOR_BINS]


def _estimate_report_probabilities(
    events: Frames, counts: Array, hyperparameters: Hyperparameters
) -> Array:
    """Estimate from absences only: unreported visits could explain any active period."""
    event = TransitionEvent
    absence_ends = [event.RESIDENT_DEPARTURE, event.RESIDENT_RETURN]
    crossings = counts[:, absence_ends].sum(axis=1) * (events["door_coverage"] == BYTE_SCALE)
    missed_fraction = _compute_posterior_mean(
        crossings[~events["has_opening"]].sum() / 2,
        crossings.sum(),
        hyperparameters.missed_openings,
    )
    missed = np.full(EVENT_COUNT, missed_fraction)
    missed[[event.VISITOR_DEPARTURE, *absence_ends]] *= hyperparameters.missed_exit_factor
    return np.asarray(OPENS_DOOR * (1 - np.minimum(missed, 0.5)))


def _estimate_motion_factors(events: Frames, counts: Array) -> Array:
    """Compare how often crossings and idle openings, which may be false, have no motion."""
    counts = counts * events["has_opening"][:, None]
    without_motion = events["opening_type"] == OpeningType.WITHOUT_MOTION
    crossings = np.bincount(without_motion, counts[:, CROSSINGS].sum(axis=1), 2)
    idle = np.bincount(without_motion, counts[:, IDLE_OPENINGS].sum(axis=1), 2)
    pseudocounts = 5 * _normalize(crossings + idle + 1)
    factors = np.ones((2, EVENT_COUNT))
    ratios = _normalize(crossings + pseudocounts) / _normalize(idle + pseudocounts)
    factors[:, CROSSINGS] = ratios[:, None]
    return factors


def _find_room_onsets(frames: Frames, room_offsets: Array) -> Array:
    """Return 1.0 where a room has an onset, shape (n_frames, n_rooms)."""
    onset_bits = combine_by_room(frames["motion"] & ONSET_BIT, room_offsets, axis=1)
    return np.asarray(onset_bits * (1 / ONSET_BIT))


def _estimate_awake_probabilities(slots: Array, onsets: Array, at_home: Array) -> Array:
    """Rescale the mean number of active rooms by time of day to the range 0.02 to 1."""
    kernel = _build_time_of_day_kernel(1)
    room_counts = np.minimum(np.einsum("tr->t", onsets), 3)
    activity, exposure = (
        np.bincount(slots, weights, SLOTS_PER_WEEK).reshape(7, -1).sum(axis=0) @ kernel
        for weights in (room_counts * at_home, at_home)
    )
    levels = activity / (exposure + 1e-6)
    low, high = np.percentile(levels, [10, 60])
    return np.tile(((levels - low) / (high - low + 1e-9) * 1.3 - 0.1).clip(0.02, 1), 7)


def _is_inactive_since_door(frames: Frames) -> Array:
    limits = np.minimum(frames["inactive_frames"] + 3, MAX_FRAME_COUNT)
    return np.asarray(frames["frames_since_door"] < limits)


def _estimate_empty_log_ratios(frames: Frames, empty: Array, room_count: int) -> Array:
    """Compare the activity of an empty and an occupied home, given the preceding inactivity.

    Long inactivity is common after motion in a bedroom, and rare after motion at the door.
    """
    shape = (2, room_count, _BIN_COUNT, len(Activity))
    cells = np.ravel_multi_index(
        (
            _is_inactive_since_door(frames),
            frames["last_room"],
            _INACTIVITY_BINS.take(frames["inactive_frames"]),
            frames["activity"],
        ),
        shape,
    )
    occupied_counts, empty_counts = (
        np.bincount(cells, weights * ~frames["has_opening"], np.prod(shape)).reshape(shape)
        for weights in (1 - empty, empty)
    )
    pooled = _normalize(occupied_counts.sum(axis=(0, 1)) + 0.5)
    prior = np.stack([pooled, (pooled + pooled[0]) / 2])[:, None]
    empty_distribution = _normalize(empty_counts.sum(axis=(0, 1)) + _EMPTY_ACTIVITY_COUNTS)
    ratios = empty_distribution / _normalize(occupied_counts + 12 * prior)
    return np.asarray(np.log(ratios)[:, :, _INACTIVITY_BINS])


def _fit_crossing_weights(
    onsets: Array, background: Array, event_onsets: Array, crossings: Array
) -> Array:
    """Fit naive Bayes to the rooms that have an onset when someone passes through a door.

    `background` weights the rows of `onsets`, and `crossings` those of `event_onsets`.
    """
    background_rates = (np.einsum("t,tr", background, onsets) + 1) / (background.sum() + 10)
    prior_rates = np.minimum(1.5 * background_rates, 0.9)
    crossing_rates = (crossings @ event_onsets + 10 * prior_rates) / (crossings.sum() + 10)
    # Rooms are correlated, so each has a weight below 1.
    with_onset = 0.6 * np.log(crossing_rates / background_rates)
    without_onset = 0.6 * np.log((1 - crossing_rates) / (1 - background_rates))
    weights = np.concatenate([[without_onset.sum()], with_onset - without_onset])
    # Normalize the mean ratio of the background frames to 1.
    total = (background * _compute_crossing_ratios(onsets, weights)).sum()
    weights[0] -= np.log((total + 1) / (background.sum() + 1))
    return np.asarray(weights)


def _compute_crossing_ratios(onsets: Array, weights: Array) -> Array:
    scores = multiply_matrices(onsets, weights[1:]) + weights[0]
    return np.asarray(np.minimum(np.exp(scores), _MAX_CROSSING_RATIO))
