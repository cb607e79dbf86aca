"""Adapts the fitted weights to one home: to its rate of visits, and to the user's labels."""

from dataclasses import dataclass, field
import math

import numpy as np

from ..base import Labels
from .candidates import Candidates, Exposure
from .crf import MATCH_IOU, compute_ious, compute_marginals, compute_overlaps
from .frames import Array
from .hyperparameters import Hyperparameters
from .weights import Feature

MIN_SCORE = -6
"""A candidate with a lower score is dropped before inference."""
_RATE_ITERATIONS = 2
_NEWTON_ITERATIONS = 4


@dataclass(frozen=True)
class Adaptation:
    """What is added to the fitted weights in this home."""

    rate_offset: float = 0
    """From `compute_rate_offset`. It is added to the bias."""
    label_offsets: list[float] = field(default_factory=lambda: [0.0] * len(Feature))
    """One for each `Feature`. All are 0 without labels."""

    def apply(self, weights: Array) -> Array:
        """Return `weights`, shape (n_features,), with the offsets added."""
        adapted = weights + self.label_offsets
        adapted[Feature.BIAS] += self.rate_offset
        return adapted


def compute_rate_offset(
    visit_count: float, exposure: Exposure, hyperparameters: Hyperparameters
) -> float:
    """Return the change in a candidate's prior log odds, given the home's number of visits.

    The odds rise with the rate of visits. They fall where the resident often opens the door
    without leaving, since two such events form a candidate by chance.
    """
    prior = hyperparameters.visits
    days = exposure.days + prior.weight
    visit_ratio = (visit_count / prior.mean + prior.weight) / days
    idle_count = exposure.event_count - 2 * visit_count
    idle_ratio = (idle_count / hyperparameters.max_usual_idle_events + prior.weight) / days
    return math.log(visit_ratio / max(1, idle_ratio))


def compute_label_scores(intervals: Array, labels: Labels, error_rate: float) -> Array:
    """Return the log-likelihood ratio of the labels if each candidate is a visit, shape (n,).

    Each label is wrong with probability `error_rate`, which bounds its influence.
    """
    visits = np.array(
        [interval for interval in labels.visitor if interval[0] < interval[1]]
    ).reshape(-1, 2)
    is_confirmed = (compute_ious(intervals, visits) >= MATCH_IOU).any(axis=1)
    alone_seconds = compute_overlaps(intervals, np.array(labels.alone).reshape(-1, 2)).sum(axis=1)
    is_denied = alone_seconds > (intervals[:, 1] - intervals[:, 0]) / 2
    signs = np.where(is_confirmed, 1.0, -1.0 * is_denied)
    return np.asarray(signs * math.log((1 - error_rate) / error_rate))


def estimate_rate_offset(
    candidates: Candidates,
    exposure: Exposure,
    labels: Labels,
    previous: float,
    hyperparameters: Hyperparameters,
) -> float:
    """Take steps of expectation-maximization from the offset `previous`. Labels are optional."""
    scores = candidates.compute_scores(hyperparameters.weights.closed)
    scores += compute_label_scores(candidates.intervals, labels, hyperparameters.label_error_rate)
    offset = previous
    for _ in range(_RATE_ITERATIONS):
        marginals, _ = compute_marginals(candidates.intervals, scores + offset)
        offset = compute_rate_offset(marginals.sum(), exposure, hyperparameters)
    return round(offset, 3)


def fit_adaptation(
    candidates: Candidates, labels: Labels, rate_offset: float, hyperparameters: Hyperparameters
) -> Adaptation:
    """Fit the label offsets to the closed `candidates`, given the home's `rate_offset`."""
    label_scores = compute_label_scores(
        candidates.intervals, labels, hyperparameters.label_error_rate
    )
    if not label_scores.any():
        return Adaptation(rate_offset)
    scores = candidates.compute_scores(hyperparameters.weights.closed) + rate_offset
    offsets = _fit_label_offsets(candidates, scores, label_scores, hyperparameters)
    return Adaptation(rate_offset, offsets.round(4).tolist())


def _fit_label_offsets(
    candidates: Candidates, scores: Array, label_scores: Array, hyperparameters: Hyperparameters
) -> Array:
    """Maximize the ridge-penalized likelihood of the labels. Returns shape (n_features,)."""
    weights = hyperparameters.weights
    # The penalty applies to features that are standardized over the visits of the fitted homes.
    transform = np.diag(1 / weights.feature_scales)
    transform[Feature.BIAS] -= weights.feature_means / weights.feature_scales
    transform[Feature.BIAS, Feature.BIAS] = 1
    features = np.einsum("nf,fg->ng", candidates.features, transform)
    penalties = np.full(len(Feature), hyperparameters.label_l2_penalty, float)
    penalties[Feature.BIAS] = hyperparameters.label_bias_l2_penalty

    offsets = np.zeros(len(Feature))
    is_labelled = label_scores != 0
    for _ in range(_NEWTON_ITERATIONS):
        adapted = scores + np.einsum("nf,f->n", features, offsets)
        prior, _ = compute_marginals(candidates.intervals, adapted)
        posterior, _ = compute_marginals(candidates.intervals, adapted + label_scores)
        gradient = np.einsum("n,nf->f", posterior - prior, features) - penalties * offsets
        # This approximates the Hessian from above, so the steps are not too long.
        variances = (prior * (1 - prior))[is_labelled]
        hessian = np.einsum("n,nf,ng->fg", variances, features[is_labelled], features[is_labelled])
        offsets += np.linalg.solve(hessian + np.diag(penalties), gradient)
    return np.asarray(transform @ offsets)
