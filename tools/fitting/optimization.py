"""Fits the weights by maximum likelihood, with a ridge penalty on standardized features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import minimize

from visitor_detection.engine.detectors.hsmm.adaptation import compute_rate_offset
from visitor_detection.engine.detectors.hsmm.candidates import CandidateBuilder, Candidates
from visitor_detection.engine.detectors.hsmm.crf import MATCH_IOU, compute_ious, compute_marginals
from visitor_detection.engine.detectors.hsmm.frames import Array, Frames
from visitor_detection.engine.detectors.hsmm.hyperparameters import Hyperparameters
from visitor_detection.engine.detectors.hsmm.weights import Feature, Weights

L2_PENALTY = 4
"""Precision of the prior on each standardized weight."""
HSMM_WEIGHT = 1.5
"""The closed weight of `Feature.HSMM_VISITOR`. It is fixed, since the other features overlap it."""
MIN_VISIT_SECONDS = 170
"""A shorter labelled visit is neither a positive nor a negative sample."""
OPEN_FRAME_WEIGHT = 0.05
"""Weight of one frame in the likelihood of the open candidates, since frames are correlated."""
_CONSTRAINT = 12
"""Log-likelihood ratio with which a label includes or excludes a candidate."""
_MIN_POSITIVE_IOU = 0.5

type Objective = Callable[[Array], tuple[float, Array]]
"""Maps weights to a negative log-likelihood and its gradient."""


@dataclass(frozen=True)
class TrainingHome:
    """The scored frames of one recording, and its labelled visits, shape (n_visits, 2)."""

    frames: Frames
    visits: Array
    sample_weight: float
    """1 divided by the number of recordings of the same flat."""

    @cached_property
    def _builder(self) -> CandidateBuilder:
        return CandidateBuilder(self.frames, Hyperparameters())

    @cached_property
    def closed(self) -> Candidates:
        return self._builder.build_closed()

    @cached_property
    def open(self) -> Candidates:
        return self._builder.build_open()

    @cached_property
    def label_scores(self) -> Array:
        """For each closed candidate: positive if it is a visit, negative if not, 0 if unknown."""
        scores = np.full(len(self.closed.intervals), -float(_CONSTRAINT))
        for (start, end), ious in zip(
            self.visits, compute_ious(self.visits, self.closed.intervals), strict=True
        ):
            scores[(ious >= MATCH_IOU) & (scores < 0)] = 0
            if end - start >= MIN_VISIT_SECONDS:
                scores[ious > max(_MIN_POSITIVE_IOU, 0.75 * ious.max(initial=0))] = _CONSTRAINT
        return scores

    @cached_property
    def rate_offset(self) -> float:
        """The offset for the labelled rate of visits, which the detector has to estimate."""
        visit_count = int((self.visits[:, 1] - self.visits[:, 0] >= MIN_VISIT_SECONDS).sum())
        return compute_rate_offset(visit_count, self._builder.measure_exposure(), Hyperparameters())

    @cached_property
    def open_labels(self) -> tuple[Array, Array]:
        """Each open candidate's group (its frame), and whether each group has a visitor."""
        times, groups = np.unique(self.open.intervals[:, 1], return_inverse=True)
        starts, ends = self.visits.T[:, :, None]
        return groups, ((starts < times) & (times < ends)).any(axis=0)

    def compute_closed_loss(self, weights: Array) -> tuple[float, Array]:
        """Return the negative log-likelihood of the labelled segmentation, and its gradient."""
        candidates = self.closed
        scores = candidates.compute_scores(weights) + self.rate_offset
        prior, log_total = compute_marginals(candidates.intervals, scores)
        posterior, log_labelled = compute_marginals(
            candidates.intervals, scores + self.label_scores
        )
        return log_total - log_labelled, (prior - posterior) @ candidates.features

    def compute_open_loss(self, weights: Array) -> tuple[float, Array]:
        """Return the negative log-likelihood of each frame's presence, and its gradient."""
        groups, has_visitor = self.open_labels
        scores = self.open.features @ weights + self.open.offsets + self.rate_offset
        odds = np.exp(scores.clip(-50, 50))
        totals = np.bincount(groups, odds)
        loss = (np.log1p(totals) - has_visitor * np.log(totals)).sum()
        gradient = (odds * (1 / (1 + totals) - has_visitor / totals)[groups]) @ self.open.features
        return OPEN_FRAME_WEIGHT * loss, OPEN_FRAME_WEIGHT * gradient


def fit_weights(homes: Sequence[TrainingHome]) -> Weights:
    """Fit the weights of the closed and of the open candidates to `homes`."""
    features = np.concatenate([home.closed.features for home in homes])
    visits = features[np.concatenate([home.label_scores for home in homes]) > 0]
    scales = visits.std(axis=0)
    scales[Feature.BIAS] = 1
    closed = _minimize_loss(
        [(home.compute_closed_loss, home.sample_weight) for home in homes],
        features,
        {Feature.HSMM_VISITOR: HSMM_WEIGHT},
    )
    opened = _minimize_loss(
        [(home.compute_open_loss, home.sample_weight) for home in homes],
        features,
        # Few labelled frames look empty, and a fit to them gives this weight the wrong sign.
        {Feature.EMPTY_AFTER: 0},
    )
    return Weights(*(values.round(3) for values in (closed, opened, visits.mean(axis=0), scales)))


def _minimize_loss(
    objectives: Sequence[tuple[Objective, float]], features: Array, fixed: dict[Feature, float]
) -> Array:
    """Return the weights, shape (n_features,), that minimize the weighted sum of `objectives`.

    The penalty applies after standardizing with `features`. The weights in `fixed` are not fitted.
    """
    scales = features.std(axis=0)
    scales[Feature.BIAS] = 1
    transform = np.diag(1 / scales)
    transform[Feature.BIAS, 1:] = -features.mean(axis=0)[1:] / scales[1:]
    transform = np.delete(transform, list(fixed), axis=1)
    base = np.array([fixed.get(feature, 0.0) for feature in Feature])
    penalties = np.full(transform.shape[1], L2_PENALTY)
    penalties[Feature.BIAS] = 0

    def compute_loss(standardized: Array) -> tuple[float, Array]:
        loss = penalties @ standardized**2 / 2
        gradient = penalties * standardized
        for objective, sample_weight in objectives:
            home_loss, home_gradient = objective(base + transform @ standardized)
            loss += sample_weight * home_loss
            gradient = gradient + sample_weight * home_gradient @ transform
        return loss, gradient

    initial = np.zeros(transform.shape[1])
    initial[Feature.BIAS] = -5
    result = minimize(compute_loss, initial, jac=True, method="L-BFGS-B", options={"ftol": 1e-7})
    return np.asarray(base + transform @ result.x)
