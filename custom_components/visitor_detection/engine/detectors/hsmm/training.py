"""Trains the model once a day, by incremental expectation-maximization on the frame table."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
import math

import numpy as np

from ...config import Layout
from ...units import DAY, HOUR, MINUTE
from ..base import Labels, QualityMetrics
from .classifier import ClassifierState, OverlayClassifier, fit_classifier
from .devices import DeviceEvidence
from .diagnostics import detect_extra_residents, measure_sensor_quality
from .door_classifier import fit_door_classifier
from .frames import (
    BYTE_SCALE,
    CONTEXT_FRAMES,
    FRAME_SECONDS,
    FRAMES_PER_DAY,
    Array,
    Frames,
    FrameTable,
    Label,
    build_interval_mask,
    find_runs,
    has_door_coverage,
)
from .hyperparameters import Hyperparameters
from .model import OccupancyHmm
from .normalization import ActivityQuantiles
from .parameters import estimate_parameters
from .sampling import select_training_data
from .topology import HAS_VISITOR, INITIAL_DISTRIBUTION, IS_EMPTY, build_topology

_ROOM_CHANGE_DELAY = 3 * HOUR
"""Seconds of data after a room's sensors fail or recover until the classifier is refitted."""
_CHUNK_MARGIN_FRAMES = 6 * HOUR // FRAME_SECONDS
"""The E-step also processes this many frames on both sides of each chunk."""
_LABEL_WEIGHTS = np.ones((len(Label), len(HAS_VISITOR)))
"""Factor on each state's emission likelihood, by label."""
_LABEL_WEIGHTS[Label.VISITOR, ~HAS_VISITOR] = 1e-3
_LABEL_WEIGHTS[Label.ALONE, HAS_VISITOR] = 1e-3
_MIN_INITIAL_ABSENCE_FRAMES = 10

_CALIBRATION_FRAMES = 14 * FRAMES_PER_DAY
_CALIBRATION_WINDOW_FRAMES = 30 * MINUTE // FRAME_SECONDS
_CALIBRATION_PERCENTILE = 97
_MIN_CALIBRATION_WINDOWS = 3000
"""With fewer, most windows are training samples, whose evidence is too low."""


@dataclass
class TrainerState:
    """The schedule, and the results that the frame table does not determine.

    Fields that end in `_seconds` count observed time since the first frame.
    """

    last_fit_seconds: float = 0
    """0 before the first fit."""
    last_classifier_fit_seconds: float = 0
    training_cutoff: float = 0
    """The parameters are estimated from the frames before this time."""
    sensor_holds: dict[str, float] = field(default_factory=dict)
    """Each sensor's hold time at the last fit, in seconds."""
    unmonitored_rooms: int = 0
    """Bit mask of the rooms without a working sensor."""
    rooms_changed_seconds: float = 0
    excluded_rooms: int = 0
    """Bit mask of the rooms that the classifier was fitted without."""
    evidence_scale: float = 1
    has_extra_residents: bool = False
    classifier: ClassifierState | None = None
    single_resident_classifier: ClassifierState | None = None


class Trainer:
    """Owns the fitted model. `model` is None before the first fit."""

    def __init__(
        self,
        layout: Layout,
        table: FrameTable,
        devices: DeviceEvidence,
        hyperparameters: Hyperparameters,
    ) -> None:
        self._layout = layout
        self._table = table
        self._devices = devices
        self._hyperparameters = hyperparameters
        self.state = TrainerState()
        self.labels = Labels()
        self.model: OccupancyHmm | None = None

    def set_state(self, state: TrainerState) -> None:
        """Rebuild the model. The classifiers are refitted if a sensor was removed or moved."""
        self.state = state
        self.model = None
        self._table.frames["logit"] = np.nan
        if not state.last_fit_seconds:
            return
        stored = (state.classifier, state.single_resident_classifier)
        if all(item.matches_layout(self._layout) for item in stored if item):
            self.model = self._run_m_step(
                *(OverlayClassifier(self._layout, item) if item else None for item in stored)
            )
        else:
            self.model = self._fit_classifiers(self._run_m_step())

    @property
    def next_fit_seconds(self) -> float:
        """The observed time at which `fit` is due."""
        if self.model is None:
            return self._hyperparameters.min_training_days * DAY
        return min(self.state.last_fit_seconds + DAY, self._room_refit_seconds)

    @property
    def _room_refit_seconds(self) -> float:
        state = self.state
        if state.unmonitored_rooms == state.excluded_rooms:
            return math.inf
        return state.rooms_changed_seconds + _ROOM_CHANGE_DELAY

    def set_unmonitored_rooms(self, rooms: int, observed_seconds: float) -> None:
        if rooms != self.state.unmonitored_rooms:
            self.state.unmonitored_rooms = rooms
            self.state.rooms_changed_seconds = observed_seconds

    def fit(
        self, now: float, observed_seconds: float, hold_seconds: Sequence[float]
    ) -> OccupancyHmm:
        """Run EM on the new and relabelled frames, and refit the classifiers if that is due."""
        state = self.state
        hyperparameters = self._hyperparameters
        in_warmup = observed_seconds < hyperparameters.warmup_days * DAY
        classifier_age = observed_seconds - state.last_classifier_fit_seconds
        refit = in_warmup or classifier_age >= hyperparameters.refit_days * DAY
        if observed_seconds >= self._room_refit_seconds:
            state.excluded_rooms = state.unmonitored_rooms
            refit = True
        start = min(self._update_labels(), self._table.find_index(state.training_cutoff))
        state.last_fit_seconds = observed_seconds
        state.training_cutoff = now - hyperparameters.training_lag_frames * FRAME_SECONDS
        state.sensor_holds = dict(zip(self._layout.sensors, hold_seconds, strict=True))

        model = self.model
        iteration_count = 1
        if model is None:
            _initialize_posteriors(self._table.frames)
            model = self._fit_classifiers(self._run_m_step())
            iteration_count = hyperparameters.initial_em_iterations
        for _ in range(iteration_count):
            self._run_e_step(model, 0 if in_warmup else start)
            model = self._run_m_step(model.classifier, model.single_resident_classifier)
        if refit or model.classifier is None:
            model = self._fit_classifiers(model)
            state.last_classifier_fit_seconds = observed_seconds
        self.model = model
        state.has_extra_residents = detect_extra_residents(
            self._training_frames, self.labels, detected_before=state.has_extra_residents
        )
        return model

    def refit_after_deletion(self, since: float) -> None:
        """Refit everything if frames that it was fitted on were deleted, from `since` on."""
        if self.model is not None and since < self.state.training_cutoff:
            self.model = self._fit_classifiers(self._run_m_step())

    def measure_quality(self, seconds: float) -> QualityMetrics | None:
        """Evaluate the sensors on the last `seconds` of training data."""
        if self.model is None:
            return None
        end = len(self._training_frames)
        context = self._table.get_with_context(max(0, end - int(seconds // FRAME_SECONDS)), end)
        return measure_sensor_quality(self._layout, context, self.model, self.labels, self._holds)

    @property
    def _training_frames(self) -> Frames:
        return self._table.frames[: self._table.find_index(self.state.training_cutoff)]

    @property
    def _holds(self) -> list[float]:
        return [self.state.sensor_holds.get(key, 0) for key in self._layout.sensors]

    def _update_labels(self) -> int:
        """Write the `label` column. Returns the first changed index, or the table's length."""
        frames = self._table.frames
        labels = np.zeros(len(frames), np.uint8)
        labels[build_interval_mask(frames, self.labels.alone)] = Label.ALONE
        labels[build_interval_mask(frames, self.labels.visitor)] = Label.VISITOR
        changed = np.flatnonzero(labels != frames["label"])
        frames["label"] = labels
        return int(changed[0]) if len(changed) else len(frames)

    def _run_e_step(self, model: OccupancyHmm, start_index: int) -> None:
        """Write the posterior columns from `start_index` on, in chunks to bound the memory."""
        table = self._table
        model = replace(model, door_classifier=None)
        distribution = INITIAL_DISTRIBUTION
        lead_in = min(start_index, _CHUNK_MARGIN_FRAMES)
        start = start_index
        while start < len(table):
            context = table.get_with_context(
                start - lead_in, start + FRAMES_PER_DAY + _CHUNK_MARGIN_FRAMES
            )
            labels = context["label"][CONTEXT_FRAMES:]
            states, events, alpha = model.compute_posteriors(
                context, distribution, _LABEL_WEIGHTS[labels] if labels.any() else None
            )
            # The margin after the chunk is final too if the table ends with it.
            is_last = start - lead_in + len(labels) == len(table)
            frames = table.frames[start : None if is_last else start + FRAMES_PER_DAY]
            chunk = slice(lead_in, lead_in + len(frames))
            frames["empty_posterior"] = _quantize_probabilities(states[chunk] @ IS_EMPTY)
            frames["visitor_posterior"] = _quantize_probabilities(states[chunk] @ HAS_VISITOR)
            frames["event_posterior"] = _quantize_probabilities(events[chunk])
            distribution = alpha[chunk.stop] / alpha[chunk.stop].sum()
            start += len(frames)
            lead_in = 0

    def _run_m_step(
        self,
        classifier: OverlayClassifier | None = None,
        single_resident_classifier: OverlayClassifier | None = None,
    ) -> OccupancyHmm:
        """Estimate everything except the overlay classifiers from the posterior columns."""
        hyperparameters = self._hyperparameters
        frames = self._training_frames
        self._devices.fit(frames)
        parameters = estimate_parameters(self._layout, frames, hyperparameters)
        return OccupancyHmm(
            hyperparameters=hyperparameters,
            topology=build_topology(hyperparameters),
            parameters=parameters,
            activity_quantiles=ActivityQuantiles.fit(
                self._table.get_with_context(
                    max(0, len(frames) - _CALIBRATION_FRAMES), len(frames)
                ),
                parameters.room_offsets,
            ),
            door_classifier=fit_door_classifier(frames, parameters.room_offsets, hyperparameters),
            classifier=classifier,
            single_resident_classifier=single_resident_classifier,
            evidence_scale=self.state.evidence_scale,
        )

    def _fit_classifiers(self, model: OccupancyHmm) -> OccupancyHmm:
        """Return `model` with new overlay classifiers and a new evidence scale."""
        layout = self._layout
        state = self.state
        context = self._table.get_with_context(0, len(self._training_frames))
        excluded = np.array(
            [state.excluded_rooms >> room & 1 for room in layout.sensor_room_indexes], bool
        )

        def fit_one(*, household: bool) -> OverlayClassifier | None:
            data = select_training_data(
                context, model, self.labels, household=household, excluded_sensors=excluded
            )
            return fit_classifier(layout, data, self._holds, self._hyperparameters)

        has_household = layout.resident_count > 1
        classifier = fit_one(household=has_household)
        single = fit_one(household=False) if has_household and layout.persons else None
        state.classifier = classifier.state if classifier else None
        state.single_resident_classifier = single.state if single else None
        self._table.frames["logit"] = np.nan

        unscaled = replace(
            model, classifier=classifier, single_resident_classifier=single, evidence_scale=1.0
        )
        state.evidence_scale = _measure_evidence_scale(context, unscaled)
        return replace(unscaled, evidence_scale=state.evidence_scale)


def _quantize_probabilities(probabilities: Array) -> Array:
    return np.asarray(np.rint(BYTE_SCALE * probabilities))


def _initialize_posteriors(frames: Frames) -> None:
    """Initialize EM: inactivity that starts with an opening is an empty home."""
    for start, end in find_runs(frames["activity"] == 0):
        after_opening = frames["has_opening"][start] or frames["frames_since_door"][start] < 3
        if end - start > _MIN_INITIAL_ABSENCE_FRAMES and after_opening:
            frames["empty_posterior"][start:end] = BYTE_SCALE


def _measure_evidence_scale(context: Frames, model: OccupancyHmm) -> float:
    """Return a high percentile of the resident's evidence alone, over `reference_evidence`.

    Active periods last longer than one window, by a factor that differs between homes.
    """
    context = context[-_CALIBRATION_FRAMES:]
    frames = context[CONTEXT_FRAMES:]
    alone = np.maximum(frames["visitor_posterior"], frames["empty_posterior"]) < BYTE_SCALE / 2
    alone &= frames["window_observed"] & (model.parameters.awake[frames["slot"]] > 0.5)
    # Without a door sensor, an active period may have been a visit.
    alone &= has_door_coverage(frames)
    if not alone.any():
        return 1.0
    kernel = np.ones(_CALIBRATION_WINDOW_FRAMES)
    evidence = np.convolve(model.compute_motion_evidence(context), kernel)
    evidence = evidence[np.convolve(alone, kernel) == len(kernel)]
    if not len(evidence):
        return 1.0
    percentile = max(0.1, float(np.percentile(evidence, _CALIBRATION_PERCENTILE)))
    scale = percentile / model.hyperparameters.reference_evidence
    if scale < 1:
        scale **= min(1, len(evidence) / _MIN_CALIBRATION_WINDOWS) ** 2
    return round(scale, 2)
