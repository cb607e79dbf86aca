"""A support vector machine with an RBF kernel, trained by sequential minimal optimization."""

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]

DEFAULT_TOLERANCE = 1e-3
_MIN_CURVATURE = 1e-12


class RbfSvm:
    """Trains incrementally. The training state is `dual_coefficients`, `gradient` and `bias`."""

    def __init__(self, samples: FloatArray, labels: FloatArray, gamma: float, cost: float) -> None:
        """Take `samples` of shape (sample_count, feature_count) and the penalty C as `cost`.

        Each label is 1 or -1, and both values must occur.
        """
        self._samples = samples
        self._gamma = gamma
        self._lower_bounds = np.minimum(cost * labels, 0)
        self._upper_bounds = np.maximum(cost * labels, 0)
        self.dual_coefficients = np.zeros(len(labels))
        """One per sample, signed by its label."""
        self.gradient = labels.copy()
        """The gradient of the dual objective with respect to `dual_coefficients`."""
        self.bias = 0.0

    def _compute_kernel_row(self, sample: FloatArray) -> FloatArray:
        offsets = self._samples - sample
        squared_distances: FloatArray = np.einsum("ij,ij->i", offsets, offsets)
        return np.exp(-self._gamma * squared_distances)

    def compute_decision(self, sample: FloatArray) -> float:
        """Return the decision value of one sample, which is positive for the label 1."""
        return float((self._compute_kernel_row(sample) * self.dual_coefficients).sum()) + self.bias

    def compute_decisions(self, samples: FloatArray) -> FloatArray:
        """Return the decision value of each row of `samples`."""
        is_support = self.dual_coefficients != 0
        support_vectors = self._samples[is_support]
        squared_distances = (
            (samples**2).sum(axis=1)[:, None]
            - 2 * samples @ support_vectors.T
            + (support_vectors**2).sum(axis=1)
        )
        kernel: FloatArray = np.exp(-self._gamma * squared_distances)
        decisions: FloatArray = kernel @ self.dual_coefficients[is_support] + self.bias
        return decisions

    def optimize(self, max_steps: int, tolerance: float = DEFAULT_TOLERANCE) -> bool:
        """Run up to `max_steps` pairwise updates, and return whether training has converged."""
        coefficients = self.dual_coefficients
        gradient = self.gradient
        for _ in range(max_steps):
            can_increase = coefficients < self._upper_bounds
            can_decrease = coefficients > self._lower_bounds
            up_index = int(np.where(can_increase, gradient, -np.inf).argmax())
            violations = np.where(can_decrease, gradient[up_index] - gradient, -np.inf)
            max_violation = float(violations.max())
            self.bias = float(gradient[up_index]) - max_violation / 2
            if max_violation < tolerance:
                return True
            # Second-order working set selection.
            up_kernel = self._compute_kernel_row(self._samples[up_index])
            curvatures = np.maximum(2 - 2 * up_kernel, _MIN_CURVATURE)
            down_index = int((np.maximum(violations, 0) ** 2 / curvatures).argmax())
            step = min(
                violations[down_index] / curvatures[down_index],
                self._upper_bounds[up_index] - coefficients[up_index],
                coefficients[down_index] - self._lower_bounds[down_index],
            )
            coefficients[up_index] += step
            coefficients[down_index] -= step
            gradient -= step * (up_kernel - self._compute_kernel_row(self._samples[down_index]))
        return False
