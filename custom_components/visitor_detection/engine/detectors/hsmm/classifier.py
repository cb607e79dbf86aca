"""The overlay classifier: a logistic regression of two people against one.

It needs no labels. The negative samples are the home's own windows, and the positive samples are
overlays: the bitwise OR of random pairs of those windows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...config import Layout
from .features import FeatureExtractor, PackedWindows, PackedWindowsBySensor
from .frames import Array
from .hyperparameters import Hyperparameters
from .linalg import compute_gram_matrix
from .reasons import MotionBaseline, measure_baseline

MAX_SENSORS = 24
MAX_ROOMS = 12
"""Only the most active are used, since a fit's cost grows with the fourth power of the rooms."""

_MIN_SAMPLES = 50
_CHUNK_WINDOWS = 512
"""The intermediate arrays of a chunk fit in the CPU cache."""
_MAX_NEWTON_ITERATIONS = 10
_NEWTON_TOLERANCE = 20
"""Squared Newton decrement at which the fit has converged."""
_CROWD_PERCENTILE = 90


class TrainingData(NamedTuple):
    """Windows of all of the layout's sensors."""

    negative_samples: PackedWindows
    """Without a visitor."""
    visit_samples: PackedWindows
    """From detected or labelled visits. They are added to the overlays."""


@dataclass(frozen=True)
class ClassifierState:
    """A fitted classifier, in terms of sensor keys and room codes."""

    sensors: list[str]
    rooms: list[int]
    """The room code of each sensor."""
    hold_seconds: list[float]
    weights: list[float]
    crowd_logit: float
    """A logit above this is high even for two people."""
    baseline: MotionBaseline

    def matches_layout(self, layout: Layout) -> bool:
        """Return whether every sensor is still in the same room."""
        current = set(zip(layout.sensors, _get_room_codes(layout), strict=True))
        return current.issuperset(zip(self.sensors, self.rooms, strict=True))


class OverlayClassifier:
    """Its logit is the log-likelihood ratio of two people to one, for one window."""

    def __init__(self, layout: Layout, state: ClassifierState) -> None:
        self.state = state
        self.extractor = FeatureExtractor(state.rooms, state.hold_seconds)
        self._lookup_table = self.extractor.build_lookup_table(np.array(state.weights))
        self._columns = np.array([layout.sensors.index(key) for key in state.sensors])

    def select_sensors(self, windows: PackedWindows) -> PackedWindowsBySensor:
        """Return the words of the sensors that the classifier was fitted on."""
        return windows.T.take(self._columns, axis=0)

    def compute_logits(self, windows: PackedWindows) -> Array:
        """Return the logit of each window, shape (n_windows,)."""
        logits = np.empty(len(windows))
        for start in range(0, len(windows), _CHUNK_WINDOWS):
            chunk = slice(start, start + _CHUNK_WINDOWS)
            words = self.select_sensors(windows[chunk])
            logits[chunk] = self.extractor.compute_weighted_sums(words, self._lookup_table)
        return logits


def fit_classifier(
    layout: Layout,
    data: TrainingData,
    hold_seconds: Sequence[float],
    hyperparameters: Hyperparameters,
) -> OverlayClassifier | None:
    """Fit a classifier, or return None if `data` has too few samples or no motion."""
    sample_count = len(data.negative_samples)
    columns = _select_active_sensors(layout, data.negative_samples)
    if sample_count < _MIN_SAMPLES or not columns:
        return None
    room_codes = _get_room_codes(layout)
    rooms = [room_codes[column] for column in columns]
    holds = [hold_seconds[column] for column in columns]
    extractor = FeatureExtractor(rooms, holds)

    negatives = data.negative_samples[:, columns]
    visits = data.visit_samples[:, columns]
    repeat_count = max(1, hyperparameters.min_overlays // sample_count)
    repeated = np.tile(negatives, (repeat_count, 1))
    overlays = repeated | np.random.default_rng(sample_count).permutation(repeated)
    features = extractor.transform(np.concatenate([negatives, overlays, visits]))
    labels = np.arange(len(features)) >= sample_count

    # Both classes have a total weight of `sample_count`.
    visit_prior = hyperparameters.visit_samples
    visit_fraction = visit_prior.mean / (len(visits) + visit_prior.weight)
    sample_weights = np.repeat(
        [1, (1 - visit_fraction * len(visits)) / repeat_count, visit_fraction * sample_count],
        [sample_count, len(overlays), len(visits)],
    )
    weights = _fit_logistic_regression(features, labels, sample_weights, hyperparameters.l2_penalty)
    # With few samples, more of the resident's own behaviour is unfamiliar.
    missing_fraction = max(0, 1 - sample_count / hyperparameters.max_samples)
    weights[-1] -= hyperparameters.small_sample_logit_penalty * missing_fraction**2

    positive_logits = np.einsum("ij,j", features[sample_count:], weights)
    state = ClassifierState(
        sensors=[layout.sensors[column] for column in columns],
        rooms=rooms,
        hold_seconds=holds,
        weights=weights.astype(float).round(4).tolist(),
        crowd_logit=round(float(np.percentile(positive_logits, _CROWD_PERCENTILE)), 2),
        baseline=measure_baseline(extractor, np.ascontiguousarray(negatives.T)),
    )
    return OverlayClassifier(layout, state)


def _get_room_codes(layout: Layout) -> list[int]:
    return [layout.rooms[room].code for room in layout.sensor_room_indexes]


def _select_active_sensors(layout: Layout, windows: PackedWindows) -> list[int]:
    """Return the sorted indices of up to `MAX_SENSORS` sensors in up to `MAX_ROOMS` rooms."""
    counts = np.count_nonzero(windows, axis=0)
    rooms: set[int] = set()
    selected = []
    for sensor in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist():
        if len(rooms) < MAX_ROOMS:
            rooms.add(layout.sensor_room_indexes[sensor])
        if layout.sensor_room_indexes[sensor] in rooms:
            selected.append(sensor)
    return sorted(selected[:MAX_SENSORS])


def _fit_logistic_regression(
    features: Array, labels: Array, sample_weights: Array, l2_penalty: float
) -> Array:
    """Return the weights, shape (n_features,), by Newton's method.

    The products use `einsum` because, unlike `@`, it starts no BLAS threads.
    """
    weights = np.zeros(features.shape[1], np.float32)
    penalty = l2_penalty * np.eye(len(weights))
    sample_weights = sample_weights.astype(np.float32)
    for _ in range(_MAX_NEWTON_ITERATIONS):
        probabilities = 0.5 + 0.5 * np.tanh(np.einsum("ij,j", features, weights) / 2)
        residuals = sample_weights * (probabilities - labels)
        gradient = np.einsum("i,ij", residuals, features) + l2_penalty * weights
        variances = sample_weights * probabilities * (1 - probabilities)
        hessian = compute_gram_matrix(features * np.sqrt(variances)[:, None]) + penalty
        step = np.linalg.solve(hessian, gradient)
        weights -= step
        if gradient @ step < _NEWTON_TOLERANCE:
            break
    return weights
