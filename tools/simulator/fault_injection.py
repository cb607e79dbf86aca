"""Injects one fault into a recording. Each function returns a copy with the same ground truth.

`fault_interval` is `(start, end)` in seconds since the epoch, and `end` may be infinite.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import groupby
import math
from operator import itemgetter

from visitor_detection.engine.preprocessing.frames import Reading
from visitor_detection.engine.units import MINUTE, Interval

from .random_faults import StateSeries
from .recording import Recording
from .scenario import SimulationRandom

ALWAYS = (0, math.inf)
VACUUM = "binary_sensor.stuck_vacuum"


def freeze_sources(
    recording: Recording, fault_interval: Interval, keys: Iterable[str] | None = None
) -> Recording:
    """Make the sources in `keys`, by default all, keep the state that they had at the start."""
    return _transform_states(
        recording,
        keys or recording.layout.sources,
        fault_interval,
        lambda true_states: true_states[:1],
    )


def force_state(
    recording: Recording, fault_interval: Interval, keys: Iterable[str], state: bool | None
) -> Recording:
    """Make the sources in `keys` report `state`. None means unavailable."""
    return _transform_states(
        recording, keys, fault_interval, lambda true_states: [(true_states[0][0], state)]
    )


def invert_source(recording: Recording, fault_interval: Interval, key: str) -> Recording:
    """Swap on and off for the source `key`."""
    return _transform_states(
        recording,
        [key],
        fault_interval,
        lambda true_states: [
            (time, None if state is None else not state) for time, state in true_states
        ],
    )


def poll_sources(
    recording: Recording, fault_interval: Interval, keys: Iterable[str], interval: float = MINUTE
) -> Recording:
    """Report the states of `keys` only at multiples of `interval` seconds."""

    def poll_states(true_states: StateSeries) -> StateSeries:
        return [
            true_states[0],
            *{
                math.ceil(time / interval) * interval: state for time, state in true_states[1:]
            }.items(),
        ]

    return _transform_states(recording, keys, fault_interval, poll_states)


def drop_pulses(
    recording: Recording, fault_interval: Interval, key: str, probability: float
) -> Recording:
    """Drop each on period of `key` with the given `probability`."""
    rng = SimulationRandom(key)
    return _transform_states(
        recording,
        [key],
        fault_interval,
        lambda true_states: [
            change for change in true_states if not (change[1] and rng.bernoulli(probability))
        ],
    )


def add_false_pulses(
    recording: Recording, fault_interval: Interval, key: str, gaps: Interval, seconds: float
) -> Recording:
    """Add pulses of `seconds` to `key`, at intervals drawn uniformly from the range `gaps`.

    Equal bounds simulate a heartbeat, and short ones chatter or sunlight.
    """

    def generate_pulses(time: float) -> Iterator[tuple[float, bool]]:
        rng = SimulationRandom(key)
        end = min(fault_interval[1], recording.changes[-1][0])
        while (time := time + rng.uniform(*gaps)) < end:
            yield from ((time, True), (time + seconds, False))

    def add_pulses(true_states: StateSeries) -> StateSeries:
        events = [(time, False, state) for time, state in true_states]
        events += [(time, True, state) for time, state in generate_pulses(true_states[0][0])]
        states: StateSeries = []
        true_state = true_states[0][1]
        active_pulses = 0
        for time, is_extra, state in sorted(events, key=itemgetter(0)):
            if is_extra:
                active_pulses += 1 if state else -1
            else:
                true_state = state
            states.append((time, None if true_state is None else true_state or active_pulses > 0))
        return states

    return _transform_states(recording, [key], fault_interval, add_pulses)


def add_stuck_vacuum(recording: Recording, fault_interval: Interval) -> Recording:
    """Add a robot vacuum that reports cleaning but causes no motion."""
    changes = [(recording.changes[0][0], VACUUM, False), *recording.changes]
    return force_state(
        replace(recording, changes=changes, ignore=[*recording.ignore, VACUUM]),
        fault_interval,
        [VACUUM],
        True,
    )


def add_state_burst(recording: Recording, time: float) -> Recording:
    """Simulate a hub restart at `time`: every sensor and door reports on for 3 seconds."""
    keys = [*recording.doors, *recording.layout.sensors]
    for index, key in enumerate(keys):
        start = time + 2 * index / len(keys)
        recording = force_state(recording, (start, start + 3), [key], True)
    return recording


def _transform_states(
    recording: Recording,
    keys: Iterable[str],
    fault_interval: Interval,
    transform: Callable[[StateSeries], StateSeries],
) -> Recording:
    """Replace the states of each of `keys` within `fault_interval` by `transform(true_states)`.

    `true_states` begins with the state at the start of `fault_interval`.
    """
    selected_keys = dict.fromkeys(keys)
    start = max(fault_interval[0], recording.changes[0][0])
    end = fault_interval[1]
    recording_end = recording.changes[-1][0]
    changes = [change for change in recording.changes if change[1] not in selected_keys]
    for key in selected_keys:
        true_states = [(time, state) for time, source, state in recording.changes if source == key]
        reported = transform(
            [
                (start, _get_state_at(true_states, start)),
                *(change for change in true_states if start < change[0] < end),
            ]
        )
        states = [
            *(change for change in true_states if change[0] < start),
            *(change for change in reported if change[0] < end),
            (end, _get_state_at(true_states, end)),
            *(change for change in true_states if change[0] > end),
        ]
        transitions = (next(run) for _, run in groupby(states, itemgetter(1)))
        changes += [
            (round(time, 3), key, state) for time, state in transitions if time <= recording_end
        ]
    return replace(recording, changes=sorted(changes, key=itemgetter(0)))


def _get_state_at(states: StateSeries, time: float) -> Reading:
    return next(state for changed, state in reversed(states) if changed <= time)
