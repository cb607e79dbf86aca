"""The method of Petersen et al.: an SVM, trained on the home's labels, classifies each epoch."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
import json
import zlib

import numpy as np
from numpy.typing import NDArray

from ...config import Layout
from ...preprocessing.frames import MinuteFrame
from ...reasons import ReasonCode
from ...units import DAY, Interval, JsonObject
from ..base import DetectorResult, FrameDetector, Labels, TrainingStatus
from .hourly_measures import RETENTION_DAYS
from .smo import FloatArray, RbfSvm
from .windows import (
    EPOCH,
    Epoch,
    EpochAggregator,
    RunSegmenter,
    ScoredWindow,
    ScoreListener,
    build_result,
    get_dwell_key,
    get_onset_key,
    get_transition_key,
)

FEATURE_ROOM_COUNT = 4
MIN_VISITS = 3
MIN_POSITIVE_SAMPLES = 6
MAX_POSITIVE_SAMPLES = 200
MIN_NEGATIVE_CANDIDATES = DAY // EPOCH
NEGATIVE_RATIO = 1.5
"""Negative samples per positive sample."""
BUFFER_DAYS = 14
"""The age up to which a labelled epoch can become a sample. A model retains its samples longer."""
STEPS_PER_FRAME = 20
"""Training is spread over frames, so that it never blocks the caller."""
_HOUR_KEY = "h"
_GOLDEN_RATIO_FRACTION = 0.6180339887498949

Samples = dict[int, str]
"""The results of `encode_features`, by epoch start."""


@dataclass(frozen=True)
class SvmParameters:
    """The penalty C, and the kernel width per standardized feature."""

    cost: float = 1.0
    sigma: float = 1.0

    def __post_init__(self) -> None:
        if not all(1e-6 <= value <= 1e6 for value in (self.cost, self.sigma)):
            raise ValueError(
                f"cost and sigma must be from 1e-6 to 1e6; got cost={self.cost}, sigma={self.sigma}"
            )


DEFAULT_SVM_PARAMETERS = SvmParameters()


def encode_features(epoch: Epoch) -> str:
    """Return the features of `epoch` as JSON text, which is compact and fast to serialize."""
    features = {**(epoch.counts or {}), _HOUR_KEY: epoch.local_start.hour + 1}
    return json.dumps(features, separators=(",", ":"))


def _decode_features(encoded: list[str]) -> list[dict[str, int]]:
    features: list[dict[str, int]] = json.loads(f"[{','.join(encoded)}]")
    return features


def pack_samples(samples: Samples) -> str:
    return " ".join(f"{start}={features}" for start, features in samples.items())


def unpack_samples(text: str) -> Samples:
    rows = (row.split("=") for row in text.split())
    return {int(start): features for start, features in rows}


def select_feature_keys(positive_samples: list[str], room_codes: list[int]) -> list[str]:
    """Return the feature keys of the rooms with the most dwell time in `positive_samples`."""
    totals: Counter[str] = Counter()
    for features in _decode_features(positive_samples):
        totals.update(features)
    ranked_codes = sorted(room_codes, key=lambda code: (-totals[get_dwell_key(code)], code))
    codes = ranked_codes[:FEATURE_ROOM_COUNT]
    transition_keys = (get_transition_key(*pair) for pair in combinations(codes, 2))
    return [*map(get_dwell_key, codes), *map(get_onset_key, codes), *transition_keys, _HOUR_KEY]


def build_feature_matrix(encoded: list[str], feature_keys: list[str]) -> FloatArray:
    """Return an array of shape (len(encoded), len(feature_keys))."""
    rows = [[row.get(key, 0) for key in feature_keys] for row in _decode_features(encoded)]
    return np.array(rows, float)


def create_standardized_svm(
    positive: FloatArray, negative: FloatArray, parameters: SvmParameters
) -> tuple[RbfSvm, Callable[[FloatArray], FloatArray]]:
    """Return an untrained SVM on the standardized samples, and the standardizing function."""
    samples = np.concatenate((positive, negative))
    mean = samples.mean(axis=0)
    deviation = samples.std(axis=0)
    deviation[deviation == 0] = 1

    def standardize(values: FloatArray) -> FloatArray:
        standardized: FloatArray = (values - mean) / deviation
        return standardized

    labels = np.repeat([1.0, -1.0], [len(positive), len(negative)])
    # Dividing by the feature count makes the kernel independent of the number of rooms.
    gamma = 1 / (2 * parameters.sigma**2 * samples.shape[1])
    return RbfSvm(standardize(samples), labels, gamma, parameters.cost), standardize


class SvmModel:
    """An SVM with its training samples."""

    def __init__(
        self,
        feature_keys: list[str],
        positive: Samples,
        negative: Samples,
        parameters: SvmParameters,
    ) -> None:
        self._feature_keys = feature_keys
        self._positive = positive
        self._negative = negative
        self.samples = positive | negative
        self.svm, self._standardize = create_standardized_svm(
            build_feature_matrix(list(positive.values()), feature_keys),
            build_feature_matrix(list(negative.values()), feature_keys),
            parameters,
        )

    def compute_decision(self, features: str) -> float:
        """Return the decision value of the encoded `features`, which is positive for a visit."""
        sample = build_feature_matrix([features], self._feature_keys)[0]
        return self.svm.compute_decision(self._standardize(sample))

    def serialize(self) -> JsonObject:
        return {
            "feature_keys": list(self._feature_keys),
            "positive_samples": pack_samples(self._positive),
            "negative_samples": pack_samples(self._negative),
            "dual_coefficients": self.svm.dual_coefficients.tolist(),
            "gradient": self.svm.gradient.tolist(),
            "bias": self.svm.bias,
        }

    @staticmethod
    def deserialize(stored: JsonObject, parameters: SvmParameters) -> SvmModel:
        model = SvmModel(
            list(stored["feature_keys"]),
            unpack_samples(stored["positive_samples"]),
            unpack_samples(stored["negative_samples"]),
            parameters,
        )
        model.svm.dual_coefficients[:] = stored["dual_coefficients"]
        model.svm.gradient[:] = stored["gradient"]
        model.svm.bias = float(stored["bias"])
        return model


class SvmDetector(FrameDetector):
    """Retrains when the labels change. The previous model classifies until training converges."""

    def __init__(self, layout: Layout, parameters: SvmParameters = DEFAULT_SVM_PARAMETERS) -> None:
        self.score_listener: ScoreListener | None = None
        """Receives the decision value of each epoch."""
        self._parameters = parameters
        self._room_codes = [room.code for room in layout.rooms]
        self._epochs = EpochAggregator(layout)
        self._segmenter = RunSegmenter(ReasonCode.LIKE_DIARY)
        self._visitor_intervals = _to_array(())
        self._alone_intervals = _to_array(())
        self._labels_changed = False
        self._buffer: Samples = {}
        self._labels_checksum: int | None = None
        """The checksum of the labels from which the latest model was built."""
        self._model: SvmModel | None = None
        self._pending_model: SvmModel | None = None

    @property
    def training_status(self) -> TrainingStatus | None:
        return TrainingStatus("diary") if self._model is None else None

    def process_frame(self, frame: MinuteFrame) -> DetectorResult | None:
        epoch = self._epochs.add_frame(frame)
        result = self._classify_epoch(epoch) if epoch else None
        if self._pending_model and self._pending_model.svm.optimize(STEPS_PER_FRAME):
            self._model = self._pending_model
            self._pending_model = None
        if epoch or self._labels_changed:
            self._labels_changed = False
            self._start_training(self._epochs.processed_until // EPOCH * EPOCH)
        return result

    def _classify_epoch(self, epoch: Epoch) -> DetectorResult:
        end = epoch.start + EPOCH
        decision = 0.0
        if epoch.counts is not None:
            features = encode_features(epoch)
            self._buffer[epoch.start] = features
            if len(self._buffer) > BUFFER_DAYS * DAY // EPOCH:
                del self._buffer[next(iter(self._buffer))]
            if self._model is not None:
                decision = self._model.compute_decision(features)
                if self.score_listener:
                    self.score_listener(ScoredWindow(epoch.start, end, decision, 0.0))
            elif self._pending_model is None:
                self._labels_checksum = None
        candidates = self._segmenter.add_window(epoch.start, end, decision > 0)
        return build_result(candidates[0].start if candidates else end, candidates)

    def _start_training(self, now: int) -> None:
        """Create a pending model, unless the labels before `now` are those of the latest one."""
        visitor, alone = (
            np.minimum(intervals[intervals[:, 0] < now], now)
            for intervals in (self._visitor_intervals, self._alone_intervals)
        )
        checksum = zlib.crc32(visitor.tobytes() + b"|" + alone.tobytes())
        if checksum == self._labels_checksum:
            return
        self._labels_checksum = checksum
        has_enough_visits = len(visitor) >= MIN_VISITS
        self._pending_model = self._create_model(visitor, alone) if has_enough_visits else None
        if self._pending_model is None:
            self._model = None

    def _create_model(self, visitor: FloatArray, alone: FloatArray) -> SvmModel | None:
        """Return an untrained model for the labelled intervals, or None with too few samples."""
        latest_model = self._pending_model or self._model
        samples = (latest_model.samples if latest_model else {}) | self._buffer
        starts = np.array(sorted(samples))
        visitor_seconds = _compute_overlaps(starts, visitor)
        positive_starts = starts[visitor_seconds >= EPOCH / 2][-MAX_POSITIVE_SAMPLES:]
        candidates = starts[visitor_seconds == 0]
        if len(positive_starts) < MIN_POSITIVE_SAMPLES or len(candidates) < MIN_NEGATIVE_CANDIDATES:
            return None
        # Visits are rare, so unlabelled epochs are valid negatives. Rejected visits alone would
        # represent only the resident's most active hours.
        negative_count = round(NEGATIVE_RATIO * len(positive_starts))
        is_alone = _compute_overlaps(candidates, alone) >= EPOCH / 2
        labelled = _subsample_epochs(candidates[is_alone], negative_count // 2)
        remaining = candidates[~np.isin(candidates, labelled)]
        unlabelled = _subsample_epochs(remaining, negative_count - len(labelled))
        positive = {start: samples[start] for start in positive_starts.tolist()}
        negative = {start: samples[start] for start in (*labelled.tolist(), *unlabelled.tolist())}
        feature_keys = select_feature_keys(list(positive.values()), self._room_codes)
        return SvmModel(feature_keys, positive, negative, self._parameters)

    def set_labels(self, labels: Labels) -> None:
        self._visitor_intervals = _to_array(labels.visitor)
        self._alone_intervals = _to_array(labels.alone)
        self._labels_changed = True

    def erase_range(self, start: float, end: float) -> None:
        self._epochs.erase_range(start, end)
        self._segmenter.erase_range(start, end)
        samples: Samples = {}
        for model in filter(None, (self._model, self._pending_model)):
            samples |= model.samples
        if any(start - EPOCH < time < end for time in samples):
            self._buffer = dict(sorted((samples | self._buffer).items()))
            self._model = None
            self._pending_model = None
            self._labels_checksum = None
        self._buffer = {
            time: features
            for time, features in self._buffer.items()
            if not start - EPOCH < time < end
        }

    def expire(self, now: float) -> None:
        """Delete the epochs beyond the retention period. A model retains its samples."""
        cutoff = now - RETENTION_DAYS * DAY
        self._buffer = {time: features for time, features in self._buffer.items() if time >= cutoff}

    def serialize(self) -> JsonObject:
        return {
            "epochs": self._epochs.serialize(),
            "ongoing_run": self._segmenter.serialize(),
            "buffer": pack_samples(self._buffer),
            "labels_checksum": self._labels_checksum,
            "model": self._model and self._model.serialize(),
            "pending_model": self._pending_model and self._pending_model.serialize(),
        }

    def restore(self, stored: JsonObject) -> None:
        self._epochs.restore(stored["epochs"])
        self._segmenter.restore(stored["ongoing_run"])
        self._buffer = unpack_samples(stored["buffer"])
        self._labels_checksum = stored["labels_checksum"]
        self._model, self._pending_model = (
            stored[key] and SvmModel.deserialize(stored[key], self._parameters)
            for key in ("model", "pending_model")
        )


def _to_array(intervals: tuple[Interval, ...]) -> FloatArray:
    return np.array(sorted(intervals), float).reshape(-1, 2)


def _compute_overlaps(starts: NDArray[np.int64], intervals: FloatArray) -> FloatArray:
    """Return each epoch's seconds within `intervals`, which are sorted and may overlap."""
    if not len(intervals):
        return np.zeros(len(starts))
    edges = np.maximum.accumulate(intervals.ravel())
    is_end = np.arange(len(edges)) % 2
    cumulative_seconds = np.cumsum(np.diff(edges, prepend=edges[0]) * is_end)
    at_start: FloatArray = np.interp(starts, edges, cumulative_seconds)
    at_end: FloatArray = np.interp(starts + EPOCH, edges, cumulative_seconds)
    return at_end - at_start


def _subsample_epochs(starts: NDArray[np.int64], count: int) -> NDArray[np.int64]:
    """Return `count` of `starts` by a low-discrepancy sequence, which has no daily period."""
    return starts[np.argsort(starts // EPOCH * _GOLDEN_RATIO_FRACTION % 1, kind="stable")[:count]]
