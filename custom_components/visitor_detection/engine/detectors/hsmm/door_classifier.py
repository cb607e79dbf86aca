"""Naive Bayes over the features of an opening: arrival, departure or idle opening.

A visitor with a key triggers motion near the door only after it opens. A resident who collects
the post triggers it before, and keeps the door open.
"""

from dataclasses import dataclass

import numpy as np

from .features import combine_by_room
from .frames import BYTE_SCALE, DOOR_FLAGS_SHIFT, Array, Frames, OpeningType, TransitionEvent
from .hyperparameters import Hyperparameters
from .linalg import multiply_matrices
from .topology import ARRIVALS, EVENT_COUNT, IDLE_OPENINGS

_CLASSES = _ARRIVAL, _DEPARTURE, _PAIR_START, _PAIR_END, _IDLE = range(5)
_EVENT_CLASSES = np.full(EVENT_COUNT, -1)
_EVENT_CLASSES[ARRIVALS] = _ARRIVAL
_EVENT_CLASSES[[TransitionEvent.VISITOR_DEPARTURE, TransitionEvent.GUEST_DEPARTURE]] = _DEPARTURE
_EVENT_CLASSES[IDLE_OPENINGS] = _IDLE
_EVENT_CLASSES[TransitionEvent.COMPANION_DEPARTURE] = _IDLE
# Pairs have their own classes, so that false openings in pairs are not learnt as visits.
_EVENT_CLASSES[[TransitionEvent.SHORT_PAIR_START, TransitionEvent.LONG_PAIR_START]] = _PAIR_START
_EVENT_CLASSES[TransitionEvent.PAIR_END] = _PAIR_END
_MEMBERSHIP = (_EVENT_CLASSES[:, None] == _CLASSES).astype(float)
"""Shape (n_events, n_classes)."""
_VALUE_COUNT = 8
"""The number of values of a feature: the combinations of `MotionFlag`."""
_EPSILON = 1e-9


@dataclass(frozen=True)
class DoorEventClassifier:
    """Its features are the opening type, the entrance, and each room's motion flags."""

    room_offsets: Array
    log_ratios: Array
    """Against the pooled distribution, shape (n_features, n_values, n_classes)."""
    max_evidence: float

    def compute_evidence(self, frames: Frames) -> tuple[Array, Array]:
        """Score frames that have an opening.

        Returns a factor on each event's rate, shape (n_frames, n_events), and the log-likelihood
        ratio of an arrival to an idle opening, shape (n_frames,).
        """
        features = _extract_features(frames, self.room_offsets)
        scores = self.log_ratios[np.arange(features.shape[1]), features].sum(axis=1)
        scores[frames["opening_type"] <= OpeningType.WITHOUT_MOTION] = 0
        limit = self.max_evidence
        arrival_evidence = (scores[:, _ARRIVAL] - scores[:, _IDLE]).clip(-limit, limit)
        return np.exp(scores.clip(-limit, limit) @ _MEMBERSHIP.T), arrival_evidence


def fit_door_classifier(
    frames: Frames, room_offsets: Array, hyperparameters: Hyperparameters
) -> DoorEventClassifier:
    """Fit to the `event_posterior` column, which is computed without this classifier."""
    frames = frames[frames["opening_type"] > OpeningType.WITHOUT_MOTION]
    responsibilities = multiply_matrices(frames["event_posterior"] / BYTE_SCALE, _MEMBERSHIP)
    one_hot = _extract_features(frames, room_offsets)[:, :, None] == np.arange(_VALUE_COUNT)
    counts = np.einsum("tfv,tc->fvc", one_hot, responsibilities)
    pooled = _normalize_values(counts.sum(axis=2, keepdims=True) + 0.1)
    smoothed = _normalize_values(counts + hyperparameters.door_prior_count * pooled)
    log_ratios = np.log(smoothed / pooled) * _compute_shrinkage(counts, pooled)
    log_ratios[-len(room_offsets) :] *= hyperparameters.door_room_weight
    return DoorEventClassifier(room_offsets, log_ratios, hyperparameters.max_door_evidence)


def _compute_shrinkage(counts: Array, pooled: Array) -> Array:
    """Return each class's James-Stein factor, which is 0 if chance explains its deviance."""
    expected = pooled * counts.sum(axis=1, keepdims=True) + _EPSILON
    deviance = 2 * (counts * np.log((counts + _EPSILON) / expected)).sum(axis=(0, 1))
    degrees_of_freedom = (np.minimum(expected, 1).sum(axis=1) - 1).clip(0).sum(axis=0) + 1
    return np.asarray(1 - degrees_of_freedom / np.maximum(deviance, degrees_of_freedom))


def _extract_features(frames: Frames, room_offsets: Array) -> Array:
    """Return categorical features below `_VALUE_COUNT`, shape (n_frames, 2 + n_rooms)."""
    motion_flags = combine_by_room(frames["motion"], room_offsets, axis=1) >> DOOR_FLAGS_SHIFT
    entrances = np.minimum(frames["entrance"], _VALUE_COUNT - 1)
    return np.column_stack([frames["opening_type"], entrances, motion_flags])


def _normalize_values(counts: Array) -> Array:
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))
