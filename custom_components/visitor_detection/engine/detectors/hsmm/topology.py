"""The hidden states, and the events that lead from one state to another.

Each duration is a chain of geometric phases (a negative binomial distribution), which expresses
the semi-Markov model as an ordinary HMM. Rates are per frame.
"""

from dataclasses import dataclass
from enum import IntEnum, auto
from functools import lru_cache
from itertools import pairwise
from typing import Final

import numpy as np

from ...units import DAY, MINUTE
from .frames import FRAME_SECONDS, Array, TransitionEvent
from .hyperparameters import Hyperparameters


class EmissionClass(IntEnum):
    """A group of states that share one emission distribution."""

    EMPTY = 0
    ALONE = auto()
    LATCHED = auto()
    SHORT_VISIT = auto()
    LONG_VISIT = auto()
    SIDE_VISIT = auto()
    OVERNIGHT = auto()
    COMPANION = auto()


_emission_classes: list[EmissionClass] = []


def _add_chain(emission_class: EmissionClass, phase_count: int = 1) -> range:
    """Allocate `phase_count` consecutive states and return their indices."""
    start = len(_emission_classes)
    _emission_classes.extend([emission_class] * phase_count)
    return range(start, start + phase_count)


_ABSENCES = (_add_chain(EmissionClass.EMPTY), _add_chain(EmissionClass.EMPTY))
(_ALONE,) = _add_chain(EmissionClass.ALONE)
# Alone, while a sensor that stays on makes all other motion resemble a second person.
(_LATCHED,) = _add_chain(EmissionClass.LATCHED)
# Alone between two related openings: the alternative to a visit with the same door events.
_OPENING_PAIRS = (_add_chain(EmissionClass.ALONE, 2), _add_chain(EmissionClass.ALONE, 3))
# A visitor who uses a door that has no sensor.
_SIDE_VISIT = _add_chain(EmissionClass.SIDE_VISIT, 3)
# A visitor who enters and leaves during the resident's own openings.
(_COMPANION,) = _add_chain(EmissionClass.COMPANION)
_VISITS = (
    _add_chain(EmissionClass.SHORT_VISIT, 4),
    _add_chain(EmissionClass.SHORT_VISIT, 4),
    _add_chain(EmissionClass.LONG_VISIT, 3),
    _add_chain(EmissionClass.LONG_VISIT, 2),
    _add_chain(EmissionClass.OVERNIGHT, 2),
    _add_chain(EmissionClass.OVERNIGHT),
)
_OVERNIGHT = _VISITS[TransitionEvent.VISIT_OVERNIGHT]
_MORNING = _VISITS[TransitionEvent.VISIT_MEDIUM][0]
"""The state of an overnight guest who has got up."""

EMISSION_CLASSES: Final = np.array(_emission_classes)
STATE_COUNT: Final = len(EMISSION_CLASSES)
IS_EMPTY: Final = EMISSION_CLASSES == EmissionClass.EMPTY
HAS_VISITOR: Final = EMISSION_CLASSES >= EmissionClass.SHORT_VISIT
INITIAL_DISTRIBUTION: Final = np.where(IS_EMPTY, 0.07, 0.001)
"""Unnormalized."""
INITIAL_DISTRIBUTION[_ALONE] = 0.8

EVENT_COUNT: Final = len(TransitionEvent)
ARRIVALS: Final = slice(TransitionEvent.VISIT_BRIEF, TransitionEvent.VISIT_DAYS + 1)
CROSSINGS: Final = slice(0, TransitionEvent.PAIR_END)
"""The events at which someone passes through a monitored door."""
IDLE_OPENINGS: Final = slice(TransitionEvent.COMPANION_ARRIVAL, TransitionEvent.STAY_ON)
"""The openings after which the resident is still at home."""
OPENS_DOOR: Final = np.ones(EVENT_COUNT)
"""1 for the events that open a monitored door."""
OPENS_DOOR[
    [TransitionEvent.SIDE_ARRIVAL, TransitionEvent.SIDE_DEPARTURE, TransitionEvent.STAY_ON]
] = 0
OCCURS_UNREPORTED: Final = np.ones(EVENT_COUNT)
"""1 for the events that are modelled in frames without a reported opening."""
OCCURS_UNREPORTED[IDLE_OPENINGS] = 0
OCCURS_UNREPORTED[TransitionEvent.RETURN_WITH_COMPANION] = 0


@dataclass(frozen=True)
class Topology:
    """The transition graph, as a list of the `n_edges` possible pairs of states."""

    sources: Array
    """Shape (n_edges,)."""
    targets: Array
    """Shape (n_edges,)."""
    base_weights: Array
    """Weight of each edge in a frame without an event, shape (n_edges,)."""
    event_weights: Array
    """Weight of each edge given each event, shape (n_events, n_edges)."""
    exit_weights: Array
    """Total weight of each event from each state, shape (n_events, n_states)."""
    morning_edges: Array
    """Indices of the edges on which an overnight guest gets up."""


@lru_cache(maxsize=4)
def build_topology(hyperparameters: Hyperparameters) -> Topology:
    """Return the transition graph for the state durations in `hyperparameters`."""
    exit_rates = _compute_phase_exit_rates(hyperparameters)
    base = _build_base_transitions(hyperparameters, exit_rates)
    events = _build_event_transitions(hyperparameters, exit_rates)
    combined = base @ events
    sources, targets = np.nonzero(base + combined.sum(axis=0))
    return Topology(
        sources=sources,
        targets=targets,
        base_weights=base[sources, targets],
        event_weights=np.ascontiguousarray(combined[:, sources, targets]),
        exit_weights=events.sum(axis=2),
        morning_edges=np.flatnonzero(np.isin(sources, _OVERNIGHT) & (targets == _MORNING)),
    )


def _compute_phase_exit_rates(hyperparameters: Hyperparameters) -> Array:
    """Return the probability per frame that each phase ends, shape (n_states,)."""
    rates = np.zeros(STATE_COUNT)
    for chain, minutes in (
        *zip(_ABSENCES, hyperparameters.absence_minutes, strict=True),
        *zip(_OPENING_PAIRS, hyperparameters.opening_pair_minutes, strict=True),
        *zip(_VISITS, hyperparameters.visit_minutes, strict=True),
        (_SIDE_VISIT, hyperparameters.side_visit_minutes),
        ([_LATCHED], hyperparameters.latch_minutes),
        ([_COMPANION], hyperparameters.companion_minutes),
    ):
        rates[chain] = len(chain) * FRAME_SECONDS / (minutes * MINUTE)
    return rates


def _build_base_transitions(hyperparameters: Hyperparameters, exit_rates: Array) -> Array:
    """Return the transitions that need no event, shape (n_states, n_states)."""
    overnight_rate = hyperparameters.overnight_exit_rate
    moves = [
        *(
            (source, target, exit_rates[source])
            for chain in (*_OPENING_PAIRS, _SIDE_VISIT, *_VISITS)
            for source, target in pairwise(chain)
        ),
        (_ALONE, _LATCHED, hyperparameters.latches_per_day * FRAME_SECONDS / DAY),
        (_LATCHED, _ALONE, exit_rates[_LATCHED]),
        (_OVERNIGHT[0], _VISITS[TransitionEvent.VISIT_DAYS][0], overnight_rate),
        *((source, _MORNING, overnight_rate) for source in _OVERNIGHT),
    ]
    matrix = np.eye(STATE_COUNT)
    for source, target, rate in moves:
        matrix[source, source] -= rate
        matrix[source, target] += rate
    # Without this decay, a companion could wait for the next opening at no cost.
    matrix[_COMPANION, _COMPANION] -= exit_rates[_COMPANION]
    return matrix


def _build_event_transitions(hyperparameters: Hyperparameters, exit_rates: Array) -> Array:
    """Return each event's transition weights, shape (n_events, n_states, n_states)."""
    event = TransitionEvent
    weights = np.zeros((EVENT_COUNT, STATE_COUNT, STATE_COUNT))
    at_home = [_ALONE, _LATCHED]
    absences = [chain[0] for chain in _ABSENCES]
    long_absence = absences[1]
    short_fraction = hyperparameters.short_absence_fraction
    absence_fractions = [short_fraction, 1 - short_fraction]

    for arrival, chain in enumerate(_VISITS):
        first = chain[0]
        last = chain[-1]
        is_guest = arrival >= event.VISIT_OVERNIGHT
        departure = event.GUEST_DEPARTURE if is_guest else event.VISITOR_DEPARTURE
        joint_departure = event.GUEST_JOINT_DEPARTURE if is_guest else event.JOINT_DEPARTURE
        weights[arrival, at_home, first] = 1
        weights[event.JOINT_ARRIVAL, long_absence, first] = (
            hyperparameters.visit_class_fractions[arrival] * exit_rates[long_absence]
        )
        weights[departure, last, _ALONE] = exit_rates[last]
        weights[joint_departure, last, long_absence] = exit_rates[last]
        if arrival != event.VISIT_BRIEF and not is_guest:
            weights[event.STAY_ON, chain, _OVERNIGHT[0]] = 1

    for state in at_home:
        weights[event.RESIDENT_DEPARTURE, state, absences] = absence_fractions
    weights[event.RESIDENT_RETURN, absences, _ALONE] = exit_rates[absences]
    weights[event.RETURN_WITH_COMPANION, absences, _COMPANION] = exit_rates[absences]
    weights[event.DEPARTURE_WITH_COMPANION, _COMPANION, absences] = absence_fractions
    weights[event.COMPANION_ARRIVAL, _ALONE, _COMPANION] = 1
    weights[event.COMPANION_DEPARTURE, _COMPANION, _ALONE] = 1
    weights[event.STAY_ON, _COMPANION, _OVERNIGHT[0]] = 1

    for start, chain, end in (
        (event.SIDE_ARRIVAL, _SIDE_VISIT, event.SIDE_DEPARTURE),
        (event.SHORT_PAIR_START, _OPENING_PAIRS[0], event.PAIR_END),
        (event.LONG_PAIR_START, _OPENING_PAIRS[1], event.PAIR_END),
    ):
        weights[start, _ALONE, chain[0]] = 1
        weights[end, chain[-1], _ALONE] = exit_rates[chain[-1]]

    idle_weights = np.where(IS_EMPTY, hyperparameters.empty_idle_opening_weight, ~HAS_VISITOR)
    weights[event.IDLE] = np.diag(idle_weights)
    weights[event.IDLE_WITH_VISITOR] = np.diag(HAS_VISITOR)
    return weights
