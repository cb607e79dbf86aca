"""Adds random faults to the state series of one sensor."""

from visitor_detection.engine.preprocessing.frames import Reading
from visitor_detection.engine.units import DAY, HOUR

from .scenario import SimulationRandom

StateSeries = list[tuple[float, Reading]]


def override_state(
    states: StateSeries, start: float, end: float, state: bool | None
) -> StateSeries:
    """Return `states` with `state` from `start` to `end`, and the true state afterwards."""
    before = [change for change in states if change[0] < start]
    true_state = [value for time, value in states if time <= end][-1]
    return [
        *before,
        (start, state),
        (end, true_state),
        *(change for change in states if change[0] > end),
    ]


def sample_outages(rng: SimulationRandom, seconds: float) -> list[tuple[float, float]]:
    """Return `(start, duration)` in seconds for each outage of all sensors."""
    per_day, minutes = (0.8, (200, 1200)) if rng.bernoulli(0.08) else (0.15, (1, 300))
    return [
        (rng.uniform(1, seconds), rng.sample_duration(*minutes))
        for _ in range(rng.poisson(per_day * seconds / DAY))
    ]


def add_random_faults(
    states: StateSeries, rng: SimulationRandom, seconds: float, loss_probability: float | None
) -> StateSeries:
    """Return `states` with stuck, dead and unavailable periods.

    `loss_probability` is the probability that a door's opening is unreported, or None for a motion
    sensor.
    """
    if loss_probability:
        pairs = zip(states[1::2], states[2::2], strict=True)
        states = [
            states[0],
            *(change for pair in pairs if not rng.bernoulli(loss_probability) for change in pair),
        ]
    # Each row is the reported state, the faults per week and the range of durations in hours.
    for state, per_week, hours in (
        (True, 0.05 if loss_probability else 0.14, (2, 12)),
        (None, 0.25, (0.03, 8)),
        (False, 0.03, (6, 100)),
        (True, 1 if loss_probability else 0, (0.0003, 0.003)),
    ):
        for _ in range(rng.poisson(per_week * seconds / DAY / 7)):
            start = rng.uniform(1, seconds)
            states = override_state(states, start, start + rng.log_uniform(*hours) * HOUR, state)
    return states
