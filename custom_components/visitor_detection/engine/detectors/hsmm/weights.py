"""The features of a candidate visit, and the weights that were fitted to them."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Final, Self

import numpy as np

from .fitted_weights import WEIGHT_TABLE
from .frames import Array


class Feature(IntEnum):
    """The columns of the feature matrix."""

    BIAS = 0
    LOG_DURATION = auto()
    """Natural logarithm of the duration in half hours."""
    LOG_DURATION_SQUARED = auto()
    EVIDENCE = auto()
    """Sum of the frames' log-likelihood ratios of two people to one."""
    ROOM_ACTIVITY = auto()
    """Mean quantile of the most active room's motion. High if a guest sits with the resident."""
    ARRIVAL_ACTIVITY = auto()
    """Mean quantile of all motion in the frames after the first door event."""
    ACTIVITY_BEFORE = auto()
    """Fraction of the `LEAD_FRAMES` that have motion."""
    EMPTY_BEFORE = auto()
    """Probability that the home was empty before the first door event."""
    EMPTY_INSIDE = auto()
    """Logarithm of 1 plus the expected number of frames in which the home was empty."""
    EMPTY_AFTER = auto()
    """Probability that the home is empty after the last door event, or now."""
    DOOR_EVENTS = auto()
    """Logarithm of 1 plus the number of door events inside the candidate."""
    DOOR_OPEN = auto()
    """Fraction of the time for which the door stood open."""
    HSMM_VISITOR = auto()
    """The occupancy model's filtered probability of a visitor before the end, or now."""


@dataclass(frozen=True, eq=False)
class Weights:
    """Each array has shape (n_features,)."""

    closed: Array
    """For candidates that end at a door event."""
    open: Array
    """For candidates that are still in progress."""
    feature_means: Array
    """Over the visits in the homes of the fit, as is the next field."""
    feature_scales: Array

    @classmethod
    def from_table(cls, table: Mapping[str, tuple[float, ...]]) -> Self:
        """Convert a table with one row for each feature, and one column for each field."""
        return cls(*np.array([table[feature.name.lower()] for feature in Feature]).T)


FITTED_WEIGHTS: Final = Weights.from_table(WEIGHT_TABLE)
