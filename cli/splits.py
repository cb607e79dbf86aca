"""The SVM evaluation of Petersen et al.: repeated random splits of a home's epochs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from visitor_detection.engine.detectors.baselines import svm
from visitor_detection.engine.detectors.baselines.windows import EPOCH, Epoch, EpochAggregator
from visitor_detection.engine.intervals import clip_intervals, sum_durations
from visitor_detection.engine.units import Interval

from .frames import iter_frames
from .home import Home
from .progress import Progress

DEFAULT_SPLIT_COUNT = 1000
MAX_SPLIT_COUNT = 10_000
TRAINING_FRACTION = 3 / 4
DAYTIME_HOURS = range(7, 23)
DAYTIME_NEGATIVE_RATIO = 1.15
_MAX_STEPS = 1_000_000


@dataclass(frozen=True)
class Estimate:
    """The mean over the splits, and the 2.5th and 97.5th percentiles."""

    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class SplitResult:
    """The numbers of epochs with and without a visitor, and the test rates."""

    company: int
    alone: int
    sensitivity: Estimate
    specificity: Estimate


def evaluate_splits(
    home: Home, ground_truth: list[Interval], split_count: int, parameters: svm.SvmParameters
) -> dict[str, SplitResult | None]:
    """Return the results for all epochs and for the daytime; None if there are too few epochs."""
    if not 1 <= split_count <= MAX_SPLIT_COUNT:
        raise ValueError(f"splits must be from 1 to {MAX_SPLIT_COUNT}; got {split_count}")
    completed = map(EpochAggregator(home.layout).add_frame, iter_frames(home))
    all_epochs = [epoch for epoch in completed if epoch and epoch.counts is not None]
    daytime_epochs = [epoch for epoch in all_epochs if epoch.local_start.hour in DAYTIME_HOURS]
    room_codes = [room.code for room in home.layout.rooms]

    def evaluate_epochs(epochs: list[Epoch], negative_ratio: float) -> SplitResult | None:
        visitor_seconds = np.array(
            [
                sum_durations(clip_intervals(ground_truth, epoch.start, epoch.start + EPOCH))
                for epoch in epochs
            ]
        )
        positives = np.flatnonzero(visitor_seconds >= EPOCH / 2)
        negatives = np.flatnonzero(visitor_seconds == 0)
        positive_count = int(TRAINING_FRACTION * len(positives))
        negative_count = round(negative_ratio * positive_count)
        if positive_count < svm.MIN_POSITIVE_SAMPLES or negative_count >= len(negatives):
            return None
        encoded = list(map(svm.encode_features, epochs))
        feature_keys = svm.select_feature_keys([encoded[index] for index in positives], room_codes)
        samples = svm.build_feature_matrix(encoded, feature_keys)
        rng = np.random.default_rng(0)
        rates = []
        with Progress("Splitting") as progress:
            for index in range(split_count):
                progress.update(f"{index} of {split_count}")
                positives = rng.permutation(positives)
                negatives = rng.permutation(negatives)
                classifier, standardize = svm.create_standardized_svm(
                    samples[positives[:positive_count]],
                    samples[negatives[:negative_count]],
                    parameters,
                )
                classifier.optimize(_MAX_STEPS)
                true_positive_rate, false_positive_rate = (
                    (classifier.compute_decisions(standardize(samples[indexes])) > 0).mean()
                    for indexes in (positives[positive_count:], negatives[negative_count:])
                )
                rates.append((true_positive_rate, 1 - false_positive_rate))
        return SplitResult(len(positives), len(negatives), *map(_summarize, np.transpose(rates)))

    return {
        "24-hour": evaluate_epochs(all_epochs, svm.NEGATIVE_RATIO),
        "daytime": evaluate_epochs(daytime_epochs, DAYTIME_NEGATIVE_RATIO),
    }


def _summarize(rates: NDArray[np.float64]) -> Estimate:
    return Estimate(float(rates.mean()), *np.percentile(rates, [2.5, 97.5]).tolist())
