"""Selects the overlay classifier's training windows from the frame table."""

import numpy as np

from ...units import HOUR, MINUTE
from ..base import Labels
from .classifier import TrainingData
from .features import PackedWindows, pack_windows
from .frames import (
    BYTE_SCALE,
    CONTEXT_FRAMES,
    FRAME_SECONDS,
    FRAMES_PER_DAY,
    Array,
    Frames,
    Residents,
    Run,
    build_interval_mask,
    find_runs,
    merge_runs,
)
from .model import OccupancyHmm

_MIN_VISIT_POSTERIOR = 0.7
_MAX_VISIT_FRAMES = 2 * HOUR // FRAME_SECONDS
_MIN_PAIR_FRAMES = 8 * MINUTE // FRAME_SECONDS
_MAX_PAIR_FRAMES = HOUR // FRAME_SECONDS
_RECENT_DAYS = 2
_SHARED_DAY_MARGIN = 0.4
"""By how much the mean logit of a day with a guest exceeds that of the `_RECENT_DAYS`."""
_MOTION_RADIUS_FRAMES = 15
"""An inactive window is a sample if there is motion within this distance on both sides."""
_NEIGHBOURHOOD_KERNEL = np.repeat([1, 0, 1], [30, 7, 30])
"""One hour on each side of a window, without the frames near the window itself."""


def select_training_data(
    context: Frames,
    model: OccupancyHmm,
    labels: Labels,
    *,
    household: bool,
    excluded_sensors: Array | None = None,
) -> TrainingData:
    """Draw windows without a visitor in which a resident is awake, and windows from visits.

    `context` is the frames after their `CONTEXT_FRAMES`. `household` selects the frames in which
    several residents may be at home, rather than one. The mask `excluded_sensors` is set to off.
    """
    frames = context[CONTEXT_FRAMES:]
    windows = pack_windows(context)
    if excluded_sensors is not None:
        windows[:, excluded_sensors] = 0
    usable = frames["window_observed"] & ((frames["residents"] >= Residents.SEVERAL) == household)

    exclusion = _compute_exclusion_probabilities(frames, model, household=household)
    exclusion[build_interval_mask(frames, labels.visitor)] = 1
    probabilities = (
        (usable & _is_between_motion(windows))
        * model.parameters.awake[frames["slot"]]
        * (1 - frames["empty_posterior"] / BYTE_SCALE)
        * (1 - exclusion)
    )
    planned = build_interval_mask(frames, labels.planned)
    max_planned = model.hyperparameters.max_planned_fraction * probabilities.sum()
    if probabilities[planned].sum() <= max_planned:
        probabilities[planned] = 0
    if household and probabilities.any():
        # All residents are more likely to be at home in the more active hours.
        probabilities *= _rank_neighbourhood_activity(windows, probabilities)

    in_visit = np.zeros(len(frames), bool)
    for start, end in find_runs(frames["visitor_posterior"] > _MIN_VISIT_POSTERIOR * BYTE_SCALE):
        in_visit[start + 1 : end] = end - start < _MAX_VISIT_FRAMES

    rng = np.random.default_rng(len(frames))
    negatives = np.flatnonzero(rng.random(len(frames)) < probabilities)
    if model.classifier and not household:
        logits = model.classifier.compute_logits(windows[negatives])
        negatives = negatives[
            ~_find_shared_days((len(frames) - negatives) // FRAMES_PER_DAY, logits)
        ]
    max_samples = model.hyperparameters.max_samples
    return TrainingData(
        negative_samples=windows[rng.permutation(negatives)[:max_samples]],
        visit_samples=windows[rng.permutation(np.flatnonzero(in_visit & usable))[:max_samples]],
    )


def _find_shared_days(ages: Array, logits: Array) -> Array:
    """Return which samples are from a day that resembles two people more than the last days do.

    `ages` are whole days. Such a day had a guest who stayed before the model could detect one.
    """
    is_recent = ages < _RECENT_DAYS
    if not is_recent.any():
        return is_recent
    means = np.bincount(ages, logits) / np.maximum(np.bincount(ages), 1)
    return np.asarray(~is_recent & (means[ages] > logits[is_recent].mean() + _SHARED_DAY_MARGIN))


def _is_between_motion(windows: PackedWindows) -> Array:
    """Return which windows have motion within `_MOTION_RADIUS_FRAMES` before and after."""
    cumulative = np.concatenate([[0], np.cumsum(windows.any(axis=1))])
    indices = np.arange(len(windows))
    starts = np.maximum(0, indices - _MOTION_RADIUS_FRAMES)
    ends = np.minimum(len(windows), indices + 1 + _MOTION_RADIUS_FRAMES)
    before = cumulative[indices + 1] > cumulative[starts]
    return np.asarray(before & (cumulative[ends] > cumulative[indices]))


def _compute_exclusion_probabilities(
    frames: Frames, model: OccupancyHmm, *, household: bool
) -> Array:
    """Return the probability of excluding each frame as a suspected visit."""
    hyperparameters = model.hyperparameters
    exclusion: np.ndarray = frames["visitor_posterior"] / BYTE_SCALE
    # A daily carer who is sampled as the resident in the first days would never be detected.
    remaining = 1 - len(frames) / FRAMES_PER_DAY / hyperparameters.pair_exclusion_days
    if remaining > 0 and not household:
        minimum = hyperparameters.initial_pair_exclusion * remaining
        for start, end in _find_isolated_opening_pairs(frames):
            exclusion[start:end] = np.maximum(exclusion[start:end], minimum)
    exclusion[1:] = np.maximum(exclusion[1:], exclusion[:-1])

    awake = model.parameters.awake[frames["slot"]]
    excluded_fraction = ((exclusion * awake).sum() + 1e-9) / (awake.sum() + 1e-9)
    exclusion *= min(1, hyperparameters.max_excluded_fraction / excluded_fraction)

    if not household:
        # A stay that began at the door is excluded completely, however long it is.
        for start, end in find_runs(frames["visitor_posterior"] > BYTE_SCALE / 2):
            if end - start > hyperparameters.min_stay_frames and frames["has_opening"][start]:
                exclusion[start:end] = 1
    return exclusion


def _rank_neighbourhood_activity(windows: PackedWindows, probabilities: Array) -> Array:
    """Return the quantile of the activity around each window, among the likely samples."""
    activity = np.convolve(np.count_nonzero(windows, axis=1), _NEIGHBOURHOOD_KERNEL)
    activity = activity[len(_NEIGHBOURHOOD_KERNEL) // 2 :][: len(windows)]
    reference = np.sort(activity[probabilities > 0.5 * probabilities.max()])
    return np.asarray(np.searchsorted(reference, activity, "right") / len(reference))


def _find_isolated_opening_pairs(frames: Frames) -> list[Run]:
    """Return the runs between two openings that may be a visit: no other opening is near."""
    openings = [(0, 0), *merge_runs(find_runs(frames["has_opening"]), 2), (len(frames), 0)]
    pairs = []
    for previous, first, second, following in zip(
        openings, openings[1:], openings[2:], openings[3:], strict=False
    ):
        isolation = min(first[0] - previous[1], following[0] - second[1])
        if (
            _MIN_PAIR_FRAMES <= second[0] - first[0] <= _MAX_PAIR_FRAMES
            and isolation > _MAX_PAIR_FRAMES // 2
            and frames["empty_posterior"][[first[0] - 1, second[1]]].max() < BYTE_SCALE / 2
        ):
            pairs.append((first[1], second[0]))
    return pairs
