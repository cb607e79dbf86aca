"""The automatic detector: a hidden semi-Markov model of a home's occupancy, trained per home."""

from .detector import HsmmDetector
from .hyperparameters import Hyperparameters

__all__ = ["HsmmDetector", "Hyperparameters"]
