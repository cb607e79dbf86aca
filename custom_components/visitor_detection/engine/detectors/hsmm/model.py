"""The occupancy model: emission likelihoods, transition weights and forward-backward."""

from dataclasses import dataclass

import numpy as np

from .classifier import OverlayClassifier
from .door_classifier import DoorEventClassifier
from .features import combine_by_room, pack_windows
from .frames import (
    BYTE_SCALE,
    CONTEXT_FRAMES,
    Array,
    Frames,
    OpeningType,
    Residents,
    TransitionEvent,
    has_door_coverage,
)
from .hyperparameters import Hyperparameters
from .linalg import multiply_matrices
from .normalization import ActivityQuantiles
from .parameters import HmmParameters
from .topology import (
    ARRIVALS,
    EMISSION_CLASSES,
    INITIAL_DISTRIBUTION,
    OCCURS_UNREPORTED,
    OPENS_DOOR,
    STATE_COUNT,
    EmissionClass,
    Topology,
)

_MIN_WEIGHT = 1e-14
"""Every transition has this weight, so that the filter recovers from an impossible sequence."""
_RESCALE_FRAMES = 16
"""`_MIN_WEIGHT` to this power is still a normal float."""
_UNLATCHED_LOG_LIKELIHOOD = np.log(1e-3)
_MIN_NO_EVENT_PROBABILITY = 0.05


@dataclass(frozen=True, slots=True)
class Trellis:
    """The terms of the forward algorithm for consecutive frames."""

    weights: Array
    """Transition weight times emission likelihood, shape (n_frames, n_states, n_states)."""
    emissions: Array
    """Likelihood relative to the resident alone, shape (n_frames, n_states)."""
    event_rates: Array
    """Shape (n_frames, n_events)."""
    motion_evidence: Array
    """Log-likelihood ratio of a visitor from motion, shape (n_frames,)."""
    arrival_evidence: Array
    """Log-likelihood ratio of an arrival from the door's features, shape (n_frames,)."""


def run_forward(weights: Array, initial: Array) -> tuple[Array, Array]:
    """Run the forward algorithm from the distribution `initial`, shape (n_states,).

    Returns `alpha`, shape (n_frames + 1, n_states), and the divisor of each frame, shape
    (n_frames,). `weights` is divided in place, so `alpha[t + 1] == alpha[t] @ weights[t]`.
    Only the last row of `alpha` is certain to be normalized.
    """
    frame_count = len(weights)
    alpha = np.empty((frame_count + 1, STATE_COUNT))
    alpha[0] = initial
    scales = np.ones(frame_count)
    current = alpha[0]
    for start in range(0, frame_count, _RESCALE_FRAMES):
        end = min(start + _RESCALE_FRAMES, frame_count)
        for matrix, row in zip(weights[start:end], alpha[start + 1 : end + 1], strict=False):
            current = current.dot(matrix, row)
        scale = sum(current.tolist())
        current /= scale
        weights[end - 1] /= scale
        scales[end - 1] = scale
    return alpha, scales


def _run_backward(weights: Array) -> Array:
    """Return `beta` after each frame, shape (n_frames, n_states), for `run_forward`'s weights.

    The forward pass has scaled `weights`, so `alpha[t + 1] @ beta[t] == 1` in every frame.
    """
    beta = np.ones((len(weights), STATE_COUNT))
    current = beta[-1]
    for matrix, row in zip(weights[:0:-1], beta[-2::-1], strict=False):
        current = matrix.dot(current, row)
    return beta


@dataclass(frozen=True)
class OccupancyHmm:
    """The fitted model of one home.

    A `context` argument is the frames to process, after the `CONTEXT_FRAMES` before them.
    """

    hyperparameters: Hyperparameters
    topology: Topology
    parameters: HmmParameters
    activity_quantiles: ActivityQuantiles
    door_classifier: DoorEventClassifier | None
    classifier: OverlayClassifier | None
    single_resident_classifier: OverlayClassifier | None
    """In a home with several residents, it replaces `classifier` while only one may be in."""
    evidence_scale: float
    """The evidence that the resident produces alone, relative to `reference_evidence`."""

    @property
    def evidence_gain(self) -> float:
        """The factor on motion evidence, above 1 where the resident alone produces little."""
        return min(self.hyperparameters.max_evidence_gain, max(1, 1 / self.evidence_scale))

    def compute_logits(self, context: Frames) -> Array:
        """Return the overlay logits, shape (n_frames,), and cache them in the `logit` column."""
        frames = context[CONTEXT_FRAMES:]
        household = frames["residents"] >= Residents.SEVERAL.value
        cache = frames["logit"]
        missing = np.isnan(cache)
        if missing.any():
            windows = pack_windows(context)
            if self.single_resident_classifier:
                single = missing & ~household
                cache[single] = self.single_resident_classifier.compute_logits(windows[single])
                missing &= household
            classifier = self.classifier
            cache[missing] = classifier.compute_logits(windows[missing]) if classifier else 0
        return np.asarray(cache - self.hyperparameters.household_logit_penalty * household)

    def compute_window_weights(self, frames: Frames) -> Array:
        """Return how informative each frame's logit is, from 0 to 1, shape (n_frames,)."""
        # A window that ends just after an opening mostly covers the time before the opening.
        informative = frames["window_observed"] & ~frames["has_opening"]
        informative &= frames["inactive_frames"] < self.hyperparameters.max_inactive_frames
        return np.asarray(np.sqrt(frames["room_coverage"] / BYTE_SCALE) * informative)

    def build_trellis(self, context: Frames, state_weights: Array | None = None) -> Trellis:
        """Return the trellis. `state_weights`, shape (n_frames, n_states), scales the emissions."""
        topology = self.topology
        frames = context[CONTEXT_FRAMES:]
        log_emissions = self._compute_log_emissions(context)
        emissions = np.exp(log_emissions).T.take(EMISSION_CLASSES, axis=1)
        if state_weights is not None:
            emissions *= state_weights
        event_rates, no_event, arrival_evidence = self._compute_event_rates(frames)

        edges = multiply_matrices(event_rates, topology.event_weights)
        edges += topology.base_weights * no_event.take(topology.targets, axis=1)
        # Only a door sensor separates a guest who gets up from a carer who visits twice.
        edges[:, topology.morning_edges] *= has_door_coverage(frames)[:, None]
        edges *= emissions.take(topology.targets, axis=1)
        edges += _MIN_WEIGHT
        weights = np.full((len(frames), STATE_COUNT, STATE_COUNT), _MIN_WEIGHT)
        weights[:, topology.sources, topology.targets] = edges

        after_gap = frames["number"] - context["number"][CONTEXT_FRAMES - 1 : -1] > 1
        if after_gap.any():
            weights[after_gap] = INITIAL_DISTRIBUTION
            event_rates[after_gap] = 0
        motion_evidence = log_emissions[EmissionClass.SHORT_VISIT]
        return Trellis(weights, emissions, event_rates, motion_evidence, arrival_evidence)

    def compute_posteriors(
        self, context: Frames, initial: Array, state_weights: Array | None
    ) -> tuple[Array, Array, Array]:
        """Run forward-backward.

        Returns the state posteriors, shape (n_frames, n_states), the event posteriors, shape
        (n_frames, n_events), and `alpha` as `run_forward` returns it.
        """
        topology = self.topology
        trellis = self.build_trellis(context, state_weights)
        alpha, scales = run_forward(trellis.weights, initial)
        beta = _run_backward(trellis.weights)
        edges = alpha[:-1].take(topology.sources, axis=1)
        edges *= (beta * trellis.emissions / scales[:, None]).take(topology.targets, axis=1)
        events = trellis.event_rates * multiply_matrices(edges, topology.event_weights.T)
        return alpha[1:] * beta, events, alpha

    def compute_motion_evidence(self, context: Frames) -> Array:
        """Return each frame's log-likelihood ratio of a visitor, shape (n_frames,)."""
        weights = self.compute_window_weights(context[CONTEXT_FRAMES:])
        return np.asarray(self._compute_visit_evidence(context, weights)[0])

    def compute_candidate_evidence(self, context: Frames) -> Array:
        """Return each frame's term of a candidate's evidence, shape (n_frames,)."""
        hyperparameters = self.hyperparameters
        frames = context[CONTEXT_FRAMES:]
        logits = np.minimum(
            self.compute_logits(context) - frames["logit_shift"], hyperparameters.logit_range[1]
        )
        is_informative = frames["window_observed"]
        is_informative = is_informative & (
            frames["inactive_frames"] < hyperparameters.max_inactive_frames
        )
        return np.asarray(
            np.log1p(hyperparameters.visitor_visibility * np.expm1(logits)) * is_informative
        )

    def _compute_log_emissions(self, context: Frames) -> Array:
        """Return log-likelihoods relative to the resident alone, shape (n_classes, n_frames)."""
        hyperparameters = self.hyperparameters
        frames = context[CONTEXT_FRAMES:]
        weights = self.compute_window_weights(frames)

        log_emissions = np.zeros((len(EmissionClass), len(frames)))
        *visit_evidence, guest_evidence, night_evidence = self._compute_visit_evidence(
            context, weights
        )
        log_emissions[EmissionClass.SHORT_VISIT : EmissionClass.OVERNIGHT] = visit_evidence
        evidence = visit_evidence[0]

        # A sleeping guest causes no motion, so only positive evidence counts at night.
        normal_weight, quiet_weight = hyperparameters.awake_weights
        awake = self.parameters.awake.take(frames["slot"])
        awake *= np.where(frames["quiet_hour"], quiet_weight, normal_weight)
        log_emissions[EmissionClass.OVERNIGHT] = awake * guest_evidence + (1 - awake) * np.maximum(
            night_evidence, 0
        )
        # A companion has no arrival of their own, so motion in one room is not enough.
        rooms = combine_by_room(pack_windows(context), self.parameters.room_offsets, axis=1)
        log_emissions[EmissionClass.COMPANION] = np.where(
            (rooms > 0).sum(axis=1) > 1, evidence, np.minimum(evidence, 0)
        )
        log_emissions[EmissionClass.OVERNIGHT :] -= hyperparameters.household_stay_penalty * (
            (frames["residents"] >= Residents.SEVERAL.value) & (weights > 0)
        )
        log_emissions[EmissionClass.LATCHED] = np.where(
            frames["latched"], np.maximum(evidence, 0), _UNLATCHED_LOG_LIKELIHOOD
        )
        # An unmonitored room weakens the evidence from inactivity, but not that from motion.
        empty_evidence = self.parameters.get_empty_evidence(frames)
        room_coverage = frames["room_coverage"] / BYTE_SCALE
        log_emissions[EmissionClass.EMPTY] = np.minimum(
            empty_evidence, empty_evidence * room_coverage**4
        ) * ((room_coverage > 0) & ~frames["has_opening"])
        return log_emissions

    def _compute_visit_evidence(self, context: Frames, weights: Array) -> Array:
        """Return the evidence of a visitor who is visible part of the time, shape (5, n_frames).

        The rows are a short visit, a long visit, a side visit, a guest by day, and one at night.
        """
        hyperparameters = self.hyperparameters
        visibility = hyperparameters.visitor_visibility
        penalties, visibilities = np.array(
            [
                (0, visibility),
                (hyperparameters.long_visit_logit_penalty, visibility),
                (hyperparameters.side_visit_logit_penalty, visibility),
                (hyperparameters.long_visit_logit_penalty, hyperparameters.guest_visibility),
                (hyperparameters.night_logit_penalty, visibility),
            ]
        ).T[:, :, None]
        door_coverage = context["door_coverage"][CONTEXT_FRAMES:] / BYTE_SCALE
        logits = self.compute_logits(context)
        logits -= hyperparameters.doorless_logit_penalty * (1 - door_coverage)
        lowest, highest = hyperparameters.logit_range
        ratios = np.exp(np.minimum(np.maximum(logits - penalties, lowest), highest))
        weights = self.evidence_gain * hyperparameters.frame_weight * weights
        return np.asarray(weights * np.log1p(visibilities * (ratios - 1)))

    def _compute_event_rates(self, frames: Frames) -> tuple[Array, Array, Array]:
        """Combine the prior event rates with the door sensor's report.

        Returns the event weights, shape (n_frames, n_events), the probability of no event, shape
        (n_frames, n_states), and the door classifier's arrival evidence, shape (n_frames,).
        """
        parameters = self.parameters
        door_coverage = frames["door_coverage"] / BYTE_SCALE
        rates = parameters.event_rates.take(frames["slot"], axis=0)
        rates *= parameters.clustering_factors.take(frames["frames_since_door"], axis=0)
        rates[:, TransitionEvent.SIDE_ARRIVAL] *= door_coverage
        returning = frames["residents"] == Residents.RETURNING.value
        rates[returning, ARRIVALS] *= self.hyperparameters.resident_arrival_weight

        reported = rates * parameters.report_probabilities * door_coverage[:, None]
        unreported = (rates - reported) * OCCURS_UNREPORTED
        weights = unreported * parameters.compute_crossing_ratios(frames)[:, None]
        weights[:, TransitionEvent.STAY_ON] = unreported[:, TransitionEvent.STAY_ON]
        exit_rates = multiply_matrices(
            reported + np.minimum(weights, unreported), self.topology.exit_weights
        )
        no_event = np.maximum(1 - exit_rates, _MIN_NO_EVENT_PROBABILITY)

        arrival_evidence = np.zeros(len(frames))
        (indices,) = frames["has_opening"].nonzero()
        if len(indices):
            openings = frames.take(indices)
            without_motion = openings["opening_type"] == OpeningType.WITHOUT_MOTION.value
            factors = OPENS_DOOR * parameters.motion_factors.take(without_motion, axis=0)
            if self.door_classifier:
                door_factors, arrival_evidence[indices] = self.door_classifier.compute_evidence(
                    openings
                )
                factors *= door_factors
            weights[indices] = rates[indices] * factors
            no_event[indices] = 0
        return weights, no_event, arrival_evidence
