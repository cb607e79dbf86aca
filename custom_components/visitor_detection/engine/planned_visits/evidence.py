"""Collects the sensor data and the learnt prior for a planned visit, and classifies it."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise, zip_longest
import math

import numpy as np

from ..config import Layout
from ..detectors.base import Detector, FrameEvidence
from ..intervals import clip_intervals, merge_intervals, sum_durations
from ..units import DAY, HOUR, MINUTE, Interval
from ..visits.coverage import Absences, Coverage
from ..visits.probabilities import ProbabilityHistory
from ..visits.timeline import Timeline
from .index import PlannedVisitIndex
from .likelihood import (
    MODEL_VERSION,
    Distribution,
    Observations,
    VisitPrior,
    compute_likelihood,
)
from .models import KEPT_OUTCOMES, Classification, PlannedVisit, SensorEvidence, UncertaintyReason

_KEPT_RATIO = 4.0
"""The likelihood ratio from which a visit counts as kept: a probability of 0.8 from even odds."""
_MISSED_RATIO = 0.2
_HYSTERESIS = 2.0
"""The factor by which the ratio must cross a threshold to change a decided classification."""

_DEFAULT_ARRIVAL = Distribution(0.0, 18.0)
"""Minutes after the planned start."""
_DEFAULT_LOG_SHARE = Distribution(math.log(0.9), 0.45)
"""The logarithm of a visit's duration as a share of the planned duration."""
_FLEXIBLE_LOG_DURATION = Distribution(math.log(30), 1.0)
"""The logarithm of the minutes, for an event that gives no duration."""
_DEFAULT_DOOR_PATTERNS = (0.965, 0.005, 0.03)
"""The shares of visits for which a working door reports both ends, one end and neither."""
_PRIOR_COUNT = 5
"""The number of visits that each default is worth."""
_LEARNING_PERIOD = 28 * DAY
_MAX_SAMPLES = 20
_EARLY_MARGIN = 30 * MINUTE
"""How long before the match window a visit may begin and still extend into it."""
_DEPARTURE_MARGIN = 90 * MINUTE
"""How long after the match window a visit may end."""

_MAX_BURST_GAP = 45.0
"""Door events up to this many seconds apart are one passage."""
_RATE_PERIOD = 14 * DAY
_WAKING_SHARE = 2 / 3
_PRIOR_DOOR_EVENTS = 8
_PRIOR_DOOR_EXPOSURE = 20 * HOUR
"""Before any data, unrelated door events are assumed at 8 per 20 waking hours."""
_MAX_HELD_OPEN = HOUR
_DOOR_FAILURES_PER_DAY = 0.002
_EVENTS_PER_DOOR_USE = 3
_PRIOR_DOOR_USES_PER_DAY = 4

_FRAME_DURATION = 2 * MINUTE
_FRAME_WEIGHT = 0.375
"""The detector's windows overlap, so that each movement is in 2.7 frames."""
_VISIBLE_SHARE = 0.7
"""The share of a visit's frames in which the second person shows."""
_MAX_LOGIT = 4.0
_MIN_COVERAGE = 0.75
_MAX_POOR_COVERAGE = 6 * MINUTE


@dataclass(frozen=True, slots=True)
class SensorHistory:
    """The recent sensor data. `detector` is None while it is untrained."""

    layout: Layout
    detector: Detector | None
    timeline: Timeline
    probabilities: ProbabilityHistory
    coverage: Coverage
    absences: Absences


def compute_evidence(
    history: SensorHistory, index: PlannedVisitIndex, plan: PlannedVisit, now: float, until: float
) -> SensorEvidence:
    """Evaluate the sensor data for `plan` at `now`. Door events are kept up to `until`."""
    previous_plans = [
        other
        for other in index.get_overlapping(plan.start - _LEARNING_PERIOD, plan.start)
        if other.start < plan.start
    ]
    prior = _build_prior(history.layout, index, plan, previous_plans)
    start, end = (plan.start + minutes * MINUTE for minutes in prior.extent)
    end = min(end, now)
    window = (plan.window_start, min(plan.window_end, now))
    occupied = _get_occupied_intervals(index, plan, start, end)
    all_events = _merge_bursts(history.timeline.get_door_events(plan.start - _RATE_PERIOD, now))
    events = [t for t in all_events if start <= t < end and not clip_intervals(occupied, t, t + 1)]
    frames = history.detector.get_frame_evidence(start, end) if history.detector else None
    door_coverage = _measure_door_coverage(history, *window)
    dead_probability = _estimate_dead_door_probability(all_events, window[1], now)
    openings = history.timeline.get_openings(start, end)
    likelihood = compute_likelihood(
        prior,
        Observations(
            (now - plan.start) / MINUTE,
            (np.array(events) - plan.start) / MINUTE,
            ~np.isin(events, openings),
            _estimate_background_rate(
                history.timeline, all_events, previous_plans, plan.window_start
            ),
            door_coverage,
            dead_probability,
            *_convert_frames(frames, occupied, plan.start),
        ),
    )

    door_visibility = door_coverage * (1 - dead_probability)
    is_door_reliable = door_visibility >= _MIN_COVERAGE
    nobody_home = _was_empty(history, plan, now)
    obstacle = _find_obstacle(history, plan, now, nobody_home)
    classification = _classify(likelihood.ratio, plan, obstacle is not None)
    reason = obstacle or UncertaintyReason.WEAK_EVIDENCE
    if obstacle is None and history.layout.doors and not is_door_reliable:
        reason = UncertaintyReason.DOOR_NOT_MONITORED
    opened = history.timeline.has_door_opened(*window)
    pair = None if plan.all_day else likelihood.door_pair
    patterns = (round(ratio / (1 + likelihood.ratio), 3) for ratio in likelihood.pattern_ratios)
    return SensorEvidence(
        now,
        classification,
        MODEL_VERSION if history.detector else 0,
        reason=None if classification is Classification.MISSED else reason,
        probability=round(likelihood.ratio / (1 + likelihood.ratio), 2),
        door_patterns=tuple(patterns) if is_door_reliable else (),
        relies_on_log=frames is None or _is_flexible(plan),
        has_door=bool(history.layout.doors),
        door_interval=(events[pair[0]], events[pair[1]]) if pair else None,
        door_times=tuple(t for t in all_events if plan.window_start <= t < until),
        door_opened=opened if opened or is_door_reliable else None,
        last_opening=max((t for t in all_events if t < plan.window_start), default=None),
        nobody_home=nobody_home,
    )


def _merge_bursts(times: list[float]) -> list[float]:
    """Return `times` without those that follow their predecessor within `_MAX_BURST_GAP`."""
    pairs = pairwise([-math.inf, *times])
    return [time for previous, time in pairs if time - previous > _MAX_BURST_GAP]


def _classify(ratio: float, plan: PlannedVisit, has_obstacle: bool) -> Classification:
    previous = plan.evidence.classification if plan.evidence and plan.is_decided else None
    if ratio >= _KEPT_RATIO / (_HYSTERESIS if previous is Classification.KEPT else 1):
        return Classification.KEPT
    limit = _MISSED_RATIO * (_HYSTERESIS if previous is Classification.MISSED else 1)
    is_missed = ratio < limit and not has_obstacle
    return Classification.MISSED if is_missed else Classification.UNCERTAIN


def _is_flexible(plan: PlannedVisit) -> bool:
    """Return whether `plan` gives a range for the arrival instead of a start and a duration."""
    return plan.minimum_share == 0 or plan.duration <= 0


def _build_prior(
    layout: Layout, index: PlannedVisitIndex, plan: PlannedVisit, previous: list[PlannedVisit]
) -> VisitPrior:
    """Return the prior for `plan`, learnt from the `previous` planned visits."""
    minutes = plan.duration / MINUTE
    if _is_flexible(plan):
        arrival = Distribution(minutes / 2, _DEFAULT_ARRIVAL.scale + minutes / 3)
        log_duration = _FLEXIBLE_LOG_DURATION
    else:
        arrival, log_share = _learn_timing(layout, plan, previous)
        log_duration = Distribution(log_share.location + math.log(minutes), log_share.scale)
    samples = [plan.evidence.door_patterns for plan in previous if plan.evidence]
    counts = _PRIOR_COUNT * np.array(_DEFAULT_DOOR_PATTERNS)
    counts += np.sum([sample for sample in samples if sample][-_MAX_SAMPLES:], axis=0)
    window = ((plan.window_start - plan.start) / MINUTE, (plan.window_end - plan.start) / MINUTE)
    return VisitPrior(
        arrival,
        log_duration,
        window,
        (window[0] - _EARLY_MARGIN / MINUTE, window[1] + _DEPARTURE_MARGIN / MINUTE),
        tuple((counts / counts.sum()).tolist()),
        [
            (other.start - plan.start) / MINUTE
            for other in index.get_overlapping(plan.window_start, plan.window_end)
            if other.start != plan.start and not (other.is_decided or other.all_day)
        ],
    )


def _learn_timing(
    layout: Layout, plan: PlannedVisit, previous: list[PlannedVisit]
) -> tuple[Distribution, Distribution]:
    """Return the distributions of the arrival delay and of the log share of the planned duration.

    The defaults are updated with all recent visits of the home, and then with the recurrences of
    `plan`: those with the same local time and duration.
    """

    def get_recurrence_key(plan: PlannedVisit) -> object:
        return datetime.fromtimestamp(plan.start, layout.time_zone).time(), plan.duration

    samples = [(plan, times) for plan in previous if (times := _get_reliable_times(plan))]
    key = get_recurrence_key(plan)
    recurrences = [sample for sample in samples if get_recurrence_key(sample[0]) == key]
    arrival = _DEFAULT_ARRIVAL
    log_share = _DEFAULT_LOG_SHARE
    for group in (samples[-_MAX_SAMPLES:], recurrences[-_MAX_SAMPLES:]):
        delays = [(start - previous_plan.start) / MINUTE for previous_plan, (start, _) in group]
        shares = [
            math.log((end - start) / previous_plan.duration)
            for previous_plan, (start, end) in group
        ]
        arrival = arrival.update(delays, _PRIOR_COUNT)
        log_share = log_share.update(shares, _PRIOR_COUNT)
    return arrival, log_share


def _get_reliable_times(plan: PlannedVisit) -> Interval | None:
    """Return the arrival and departure of `plan`, if a user or the door has clearly shown them."""
    result = plan.result
    if result.outcome not in KEPT_OUTCOMES or result.is_late_match or _is_flexible(plan):
        return None
    if result.by_hand and result.intervals and not result.stayed_on:
        return result.intervals[0][0], result.intervals[-1][1]
    return plan.evidence.door_interval if plan.evidence else None


def _get_occupied_intervals(
    index: PlannedVisitIndex, plan: PlannedVisit, start: float, end: float
) -> list[Interval]:
    """Return the times in the range that count for other planned visits, with their door events."""
    return merge_intervals(
        [
            (first - MINUTE, last + MINUTE)
            for other in index.get_overlapping(start, end)
            if other.id != plan.id and (plan.all_day or not other.all_day)
            for first, last in other.result.get_intervals(end)
        ]
    )


def _convert_frames(
    frames: FrameEvidence | None, occupied: list[Interval], origin: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return `frame_edges`, `company_log_ratios` and `arrival_log_ratios` for `Observations`."""
    if frames is None:
        return np.zeros((0, 2)), np.zeros(0), np.zeros(0)
    ratios = np.exp(np.minimum(frames.overlay_logits, _MAX_LOGIT))
    weights = _FRAME_WEIGHT * frames.evidence_scale * frames.weights
    log_ratios = weights * np.log1p(_VISIBLE_SHARE * (ratios - 1)) + frames.device_log_ratios
    for start, end in occupied:
        log_ratios[(frames.start_times + _FRAME_DURATION > start) & (frames.start_times < end)] = 0
    edges = frames.start_times[:, None] + np.array([0, _FRAME_DURATION])
    return (edges - origin) / MINUTE, log_ratios, frames.arrival_log_ratios


def _estimate_background_rate(
    timeline: Timeline, events: list[float], previous: list[PlannedVisit], end: float
) -> float:
    """Return the door events per waking minute outside the match windows, before `end`."""
    start = end - _RATE_PERIOD
    windows = merge_intervals(
        [(plan.window_start, plan.window_end) for plan in previous if not plan.all_day]
    )
    windows = clip_intervals(windows, start, end)
    count = bisect_left(events, end)
    count -= sum(bisect_left(events, last) - bisect_left(events, first) for first, last in windows)
    gaps = timeline.get_gaps(start, end)
    observed = _RATE_PERIOD - sum_durations(gaps)
    in_windows = sum_durations(merge_intervals(windows + gaps)) - sum_durations(gaps)
    exposure = max(_WAKING_SHARE * observed - in_windows, (observed - in_windows) / 3)
    return (count + _PRIOR_DOOR_EVENTS) / (exposure + _PRIOR_DOOR_EXPOSURE) * MINUTE


def _estimate_dead_door_probability(events: list[float], time: float, now: float) -> float:
    """Return the probability that the door sensor was dead at `time`, from its silence then."""
    count = bisect_right(events, time)
    if count == 0:
        return 1.0
    silent_days = ((events[count] if count < len(events) else now) - events[count - 1]) / DAY
    observed_days = (events[count - 1] - events[0]) / DAY
    uses_per_day = (count / _EVENTS_PER_DOOR_USE + _PRIOR_DOOR_USES_PER_DAY) / (observed_days + 1)
    failure = _DOOR_FAILURES_PER_DAY * silent_days
    return failure / (failure + math.exp(-uses_per_day * silent_days))


def _measure_door_coverage(history: SensorHistory, start: float, end: float) -> float:
    """Return the mean share of openings that the door sensors report in the range.

    A door that stood open counts as monitored if its closing was reported.
    """
    levels = history.coverage.get_levels(start, end + _MAX_HELD_OPEN)
    total = 0.0
    for level, following in zip_longest(levels, levels[1:]):
        closings = history.timeline.get_openings(level.end - MINUTE, level.end + MINUTE)
        stood_open = following and closings and level.end - level.start <= _MAX_HELD_OPEN
        share = max(level.doors, following.doors) if stood_open else level.doors
        total += share * max(0.0, min(level.end, end) - level.start)
    return total / (end - start)


def _was_empty(history: SensorHistory, plan: PlannedVisit, now: float) -> bool:
    """Return whether the home was empty for at least half of the planned time so far."""
    start = plan.start
    end = max(start + MINUTE, min(plan.end, now))
    segments = history.probabilities.get_segments(start, end)
    empty = [(segment.start, segment.end) for segment in segments if 2 * segment.empty >= 1]
    absences = clip_intervals(history.absences.intervals, start, end)
    return 2 * sum_durations(merge_intervals(empty + absences)) >= end - start


def _find_obstacle(
    history: SensorHistory, plan: PlannedVisit, now: float, nobody_home: bool
) -> UncertaintyReason | None:
    """Return why a lack of evidence would not show that nobody came, if there is a reason."""
    levels = history.coverage.get_levels(plan.window_start, plan.window_end)
    poor = [(level.start, level.end) for level in levels if level.rooms < _MIN_COVERAGE]
    if sum_durations(poor) >= _MAX_POOR_COVERAGE:
        return UncertaintyReason.ROOMS_NOT_MONITORED
    if nobody_home:
        return UncertaintyReason.RESIDENT_OUT
    # A stalled hub keeps every state, so only a change shows that the sensors were working.
    midpoint = (plan.start + min(plan.end, now)) / 2
    activity = history.timeline.count_active_rooms(midpoint, min(now, plan.window_end + HOUR))
    return None if np.diff(activity).any() else UncertaintyReason.ROOMS_NOT_MONITORED
