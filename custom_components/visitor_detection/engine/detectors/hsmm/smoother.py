"""The forward filter and fixed-lag smoother over the newest frames."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .frames import Array
from .linalg import multiply_matrices
from .model import run_forward
from .topology import HAS_VISITOR, IS_EMPTY, STATE_COUNT

_INDICATORS = np.stack([HAS_VISITOR, IS_EMPTY]).astype(float)
"""The sets of states whose probabilities are reported, shape (2, n_states)."""
_IDENTITY = np.eye(STATE_COUNT)
_ONES = np.ones(STATE_COUNT)


class SmoothedFrames(NamedTuple):
    """The smoother's output. Each array has shape (n_frames,)."""

    visitor: Array
    """Posterior probability of a visitor."""
    empty: Array
    """Posterior probability of an empty home."""


@dataclass
class SmootherState:
    """Enough to rebuild the smoother by filtering the frame table from `origin` again."""

    origin: int
    """The index in the frame table at which filtering began."""
    initial_distribution: list[float]
    start: int
    """The index of the oldest frame that is still revised."""


class FixedLagSmoother:
    """Forward-only smoothing. Indices refer to the frame table.

    For each past frame and indicator it keeps the joint probability with each current state, so
    that a new frame costs one matrix product rather than a backward pass over the whole lag.
    """

    def __init__(self, origin: int, initial_distribution: Array) -> None:
        # Rounding removes the floating-point differences between batch sizes from the state.
        rounded = [float(f"{probability:.3g}") for probability in initial_distribution]
        self.state = SmootherState(origin, rounded, origin)
        self._smoothed_end = origin
        self._alpha = np.array([rounded])
        """Before frame `start`, and after each filtered frame."""
        self._pending_weights: list[Array] = []
        """Of the frames that are filtered but not smoothed."""
        self._joint = np.zeros((0, STATE_COUNT))
        """Shape (2 * n_smoothed, n_states)."""

    @property
    def start_distribution(self) -> Array:
        """The filtered distribution before frame `state.start`."""
        return np.asarray(self._alpha[0] / self._alpha[0].sum())

    @property
    def visitor_probability(self) -> float:
        """The filtered probability of a visitor in the newest frame."""
        return float(self._alpha[-1].dot(_INDICATORS[0]))

    def filter(self, weights: Array) -> Array:
        """Append frames, and return the filtered probabilities of a visitor and of an empty home.

        `weights` is from a `Trellis`. The result has shape (n_frames, 2).
        """
        alpha = run_forward(weights, self._alpha[-1])[0][1:]
        self._alpha = np.concatenate([self._alpha, alpha])
        self._pending_weights.extend(weights)
        return np.asarray(alpha.dot(_INDICATORS.T) / alpha.dot(_ONES)[:, None])

    def discard_before(self, index: int) -> None:
        """Stop revising the frames before `index`."""
        count = index - self.state.start
        if count <= 0:
            return
        self._alpha = self._alpha[count:]
        self._joint = self._joint[2 * count :]
        del self._pending_weights[: max(0, index - self._smoothed_end)]
        self._smoothed_end = max(self._smoothed_end, index)
        self.state.start = index

    def smooth(self, end: int) -> SmoothedFrames:
        """Return the posteriors of the frames from `state.start` to `end`, given those frames.

        `end` may be before the last filtered frame, but may not decrease between calls.
        """
        new_count = end - self._smoothed_end
        frame_count = end - self.state.start
        # suffixes[i] is the product of the weights of the new frames from i on.
        suffixes = np.empty((new_count + 1, STATE_COUNT, STATE_COUNT))
        suffixes[-1] = _IDENTITY
        product = suffixes[-1]
        for weights, suffix in zip(
            reversed(self._pending_weights[:new_count]), suffixes[-2::-1], strict=False
        ):
            product = weights.dot(product, suffix)
        del self._pending_weights[:new_count]
        self._smoothed_end = end

        alpha = self._alpha[frame_count - new_count + 1 : frame_count + 1]
        new_joint = (alpha[:, None] * _INDICATORS) @ suffixes[1:]
        self._joint = np.concatenate(
            [multiply_matrices(self._joint, product), new_joint.reshape(-1, STATE_COUNT)]
        )
        posteriors = self._joint.dot(_ONES / self._alpha[frame_count].dot(_ONES))
        return SmoothedFrames(posteriors[::2], posteriors[1::2])
