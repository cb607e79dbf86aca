"""The detector interface, and the types of its input and output."""

from dataclasses import dataclass
from enum import StrEnum
import math
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ..preprocessing.frames import FrameBatch, MinuteFrame
from ..reasons import Reason
from ..units import MINUTE, Interval, JsonObject


class IncompatibleModelError(Exception):
    """A detector cannot use its stored model, and must be trained again."""


class Occupancy(StrEnum):
    """Who is in the home."""

    EMPTY = "empty"
    ALONE = "alone"
    COMPANY = "company"


class Sensitivity(StrEnum):
    """How much evidence the automatic detector requires."""

    CAUTIOUS = "cautious"
    BALANCED = "balanced"
    EAGER = "eager"


@dataclass(frozen=True, slots=True)
class VisitCandidate:
    """A detector's current estimate of one visit. `end` is None while it is ongoing."""

    start: float
    end: float | None
    door_confirmed: bool = False
    confidence: float | None = None
    multiple_visitors: bool = False
    """Whether there seems to be more than one visitor."""
    reasons: tuple[Reason, ...] = ()

    @property
    def end_or_inf(self) -> float:
        """The end, or infinity while the visit is ongoing."""
        return math.inf if self.end is None else self.end


class ProbabilitySegment(NamedTuple):
    """An interval with constant probabilities and coverage, each from 0 to 1."""

    start: float
    end: float
    company: float
    """The probability that a visitor is present."""
    empty: float
    """The probability that the home is empty."""
    coverage: float
    """The monitored fraction of the rooms, weighted by usage."""
    door_coverage: float


class Question(NamedTuple):
    """An interval about which to ask the user whether a visitor was there."""

    start: float
    end: float
    asked_at: float
    """When the detector chose it."""


@dataclass(frozen=True, slots=True)
class DetectorResult:
    """A detector's current result.

    The candidates and the absences are sorted, do not overlap, and are complete after
    `revisable_from`: one that an earlier result listed and this one omits is withdrawn. Those that
    ended by then are final.
    """

    revisable_from: float
    candidates: tuple[VisitCandidate, ...]
    present: bool
    occupancy: Occupancy | None = None
    probability: float | None = None
    absences: tuple[Interval, ...] = ()
    segments: tuple[ProbabilitySegment, ...] = ()
    """The new or revised segments, in order. Each replaces the earlier values for its interval."""
    questions: tuple[Question, ...] = ()
    """Those chosen in the last seven days, in the order chosen, whether or not answered."""


@dataclass(frozen=True, slots=True)
class Labels:
    """The intervals that the user has labelled. They may be empty, and a visitor label wins."""

    visitor: tuple[Interval, ...] = ()
    alone: tuple[Interval, ...] = ()
    planned: tuple[Interval, ...] = ()
    """Planned visits, sorted. They are only kept out of the samples of one person."""


@dataclass(frozen=True, slots=True)
class TrainingStatus:
    """What a detector lacks before it can detect visits."""

    needs: Literal["history", "diary", "residents"]
    seconds_left: float | None = None
    """The observed time that is still required, if known."""


@dataclass(frozen=True)
class QualityMetrics:
    """Sensor quality metrics over the last days."""

    roc_auc: float
    """The ROC AUC of five-minute windows of two people against those of one."""
    evidence_scale: float
    """How strongly the resident alone resembles two people. The typical value is 1."""
    inactive_fraction: float
    """The fraction of the waking time at home that follows 20 minutes without motion."""
    door_monitored_fraction: float
    """The fraction of the time in which the doors were monitored."""
    visits_with_opening: float
    """The number of visits that began with a door opening."""
    visits_without_opening: float
    """The number of visits that began without an opening although the doors were monitored."""
    mean_hold: float
    """The mean hold time of the sensors in seconds, weighted by usage."""


class FrameEvidence(NamedTuple):
    """Evidence of a visitor, without any prior. Each array has one item per stored frame."""

    start_times: NDArray[np.float64]
    overlay_logits: NDArray[np.float64]
    """Log-likelihood ratio of two people to one in the window that ends with the frame."""
    weights: NDArray[np.float64]
    """How informative each logit is, from 0 to 1."""
    device_log_ratios: NDArray[np.float64]
    """Evidence of presence from counters, phones and tags."""
    arrival_log_ratios: NDArray[np.float64]
    """Evidence of an arrival from doorbells and locks."""
    evidence_scale: float
    """The factor on the motion evidence in this home, at least 1."""


class DetectorUpdate(NamedTuple):
    """A detector's output for one frame of a batch."""

    time: int
    """The end of the frame after which this became known."""
    result: DetectorResult | None
    """None if only `is_training` changed."""
    is_training: bool
    """Whether `Detector.training_status` was not None after that frame."""


class Detector(Protocol):
    """A visit detection method. Batches arrive in order, and may skip time in a long outage."""

    @property
    def training_status(self) -> TrainingStatus | None:
        """What is still required for training, or None once visits can be detected."""

    def compute_quality_metrics(self, _seconds: float, /) -> QualityMetrics | None:
        """Return the sensor quality over the last `_seconds`, or None if it is not available."""
        return None

    def get_frame_evidence(self, _start: float, _end: float, /) -> FrameEvidence | None:
        """Return the evidence of the frames that start in this time, or None without a model."""
        return None

    def transform(self, batch: FrameBatch) -> list[DetectorUpdate]:
        """Process `batch`, and return an update for each frame with a result or a new status.

        Updates are in order, at most one per frame. Each depends only on the frames up to its
        `time`, so any split of the input into batches gives the same updates.
        """

    def set_labels(self, labels: Labels) -> None:
        """Replace the labels. Only those before the current frame may be used."""

    def erase_range(self, start: float, end: float) -> None:
        """Erase all data about the interval from `start` to `end`."""

    def expire(self, _now: float, /) -> None:
        """Erase activity beyond the retention period. Called once per UTC day, even when idle."""
        return

    def serialize(self) -> JsonObject:
        """Serialize everything but the labels, keyed by sensor key and room code."""

    def restore(self, stored: JsonObject) -> None:
        """Restore a serialized model, keeping what still applies if the layout has changed.

        Raises IncompatibleModelError if the model cannot be used.
        """


class FrameDetector(Detector, Protocol):
    """Adapts a detector that processes one frame at a time to the batch interface."""

    def process_frame(self, frame: MinuteFrame) -> DetectorResult | None:
        """Process one frame. Return None if there is no new result."""

    def transform(self, batch: FrameBatch) -> list[DetectorUpdate]:
        """Process each frame of `batch` in turn."""
        updates = []
        was_training = self.training_status is not None
        for frame in batch.iter_frames():
            result = self.process_frame(frame)
            is_training = self.training_status is not None
            if result is not None or is_training != was_training:
                updates.append(DetectorUpdate(frame.start + MINUTE, result, is_training))
            was_training = is_training
        return updates
