"""Small estimators that several fault filters share."""

from collections.abc import Sequence
from itertools import pairwise

from ..units import DAY, HOUR

_DAILY_MARGIN_DECAY = 0.7
_POLL_PERIODS = (300, 120, 60, 30, 20, 15, 10, 5)
_POLL_JITTER = 1.0
_MAX_COINCIDENCE_PROBABILITY = 5e-5


def compute_adaptive_threshold(
    estimate: float, minimum: float, initial_margin: float, observed_hours: int
) -> float:
    """Return `max(estimate, minimum)` plus `initial_margin`, which decays by 30% a day."""
    decay: float = _DAILY_MARGIN_DECAY ** (observed_hours * HOUR / DAY)
    return max(minimum, estimate) + initial_margin * decay


def estimate_poll_period(times: Sequence[float]) -> int:
    """Return the longest common polling period in seconds that fits all `times`, or 0."""
    gaps = [later - time for time, later in pairwise(times) if later - time > 2 * _POLL_JITTER]
    # Every period is a multiple of the shortest, and most sources fail on the first gap.
    if not _are_multiples(gaps, _POLL_PERIODS[-1]):
        return 0
    for period in _POLL_PERIODS:
        if (2 * _POLL_JITTER / period) ** len(gaps) > _MAX_COINCIDENCE_PROBABILITY:
            break
        if _are_multiples(gaps, period):
            return period
    return 0


def _are_multiples(gaps: list[float], period: int) -> bool:
    return all((gap + _POLL_JITTER) % period <= 2 * _POLL_JITTER for gap in gaps)
