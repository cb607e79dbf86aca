"""The method of Howedi et al. as published: offline, by the week, and without door rules."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from statistics import fmean, pstdev

import numpy as np

from visitor_detection.engine.detectors import Method
from visitor_detection.engine.detectors.baselines import entropy
from visitor_detection.engine.detectors.baselines.hourly_measures import MIN_OBSERVED_MINUTES
from visitor_detection.engine.detectors.baselines.threshold import REASON_CODES
from visitor_detection.engine.detectors.baselines.windows import ScoredWindow
from visitor_detection.engine.engine import EngineStatus
from visitor_detection.engine.intervals import complement_intervals, merge_intervals
from visitor_detection.engine.reasons import Reason
from visitor_detection.engine.units import DAY, HOUR, MINUTE, Interval
from visitor_detection.engine.visits.models import Visit

from .frames import EncodedMinute
from .replay import Replay

MEASURES = (Method.SHEN, Method.PEREN, Method.MPE, Method.MOBILITY)
WEEK_DAYS = 7
MIN_DAYS = 3
"""Of two values, neither can exceed their mean by more than one standard deviation."""
_DECIMALS = 9
"""Rounding makes mathematically equal values compare equal."""


@dataclass(frozen=True)
class EntropyParameters:
    """The parameters of the published method. The defaults are the paper's, where it has one."""

    window: int = 60
    """In minutes."""
    order: int = 3
    delay: int = 1
    scales: tuple[int, ...] = entropy.DEFAULT_SCALES
    multiplier: float = 1.0
    """The number of standard deviations between the mean and the threshold."""

    def __post_init__(self) -> None:
        if self.window < 1 or DAY % (self.window * MINUTE):
            raise ValueError(f"window must divide a day of 1440 minutes; got window={self.window}")
        if not -100 <= self.multiplier <= 100:
            raise ValueError(f"multiplier must be from -100 to 100; got {self.multiplier}")
        # Raises ValueError unless the window holds a pattern at every scale.
        for scales in (self.scales, *zip(self.scales, strict=True)):
            entropy.compute_multiscale_entropy([0] * self.window, self.order, self.delay, scales)


def apply_published_method(
    result: Replay, minutes: dict[int, EncodedMinute], parameters: EntropyParameters
) -> Replay:
    """Return `result`, a replay of one of `MEASURES`, with the published method's output."""
    measure = result.settings.method
    values = _compute_window_values(minutes, measure, parameters)
    scores = _add_thresholds(values, parameters, result.layout.time_zone)
    flagged = [
        (score.start, score.end)
        for score in scores
        if score.threshold is not None and score.value > score.threshold
    ]
    reasons = (Reason(REASON_CODES[measure]),)
    monitored = merge_intervals([score[:2] for score in scores if score.threshold is not None])
    status_intervals: dict[EngineStatus, list[Interval]] = {status: [] for status in EngineStatus}
    status_intervals[EngineStatus.MONITORING] = monitored
    status_intervals[EngineStatus.NO_DATA] = complement_intervals(
        (result.start, result.end), monitored
    )
    return replace(
        result,
        is_published_method=True,
        visits=[
            Visit(f"w{int(start)}", start, end, reasons=reasons)
            for start, end in merge_intervals(flagged)
        ],
        scores=scores,
        hours=[replace(hour, thresholds={}) for hour in result.hours],
        status_intervals=status_intervals,
        training_status=None,
        live=[],
        planned_visits=[],
        rings_without_visit=[],
    )


def _compute_window_values(
    minutes: dict[int, EncodedMinute], measure: Method, parameters: EntropyParameters
) -> dict[int, float]:
    """Return `measure` for each sufficiently observed window, by start time."""
    duration = parameters.window * MINUTE
    windows: dict[int, list[EncodedMinute]] = {}
    for start in dict.fromkeys(time // duration * duration for time in minutes):
        times = range(start, start + duration, MINUTE)
        observed = [minutes[time] for time in times if time in minutes]
        if len(observed) * HOUR >= MIN_OBSERVED_MINUTES * duration:
            # An unobserved minute repeats the preceding room code.
            window = [observed[0]]
            for time in times:
                window.append(minutes.get(time) or EncodedMinute(window[-1].room_code, 0))
            windows[start] = window[1:]
    if not windows:
        return {}
    codes, room_changes = np.array(list(windows.values())).transpose(2, 0, 1)
    if measure is Method.MOBILITY:
        values = room_changes.sum(axis=1).astype(float)
    elif measure is Method.SHEN:
        values = entropy.compute_shannon_entropy(codes)
    else:
        scales = parameters.scales if measure is Method.MPE else (1,)
        values = entropy.compute_multiscale_entropy(
            codes, parameters.order, parameters.delay, scales
        )
    return dict(zip(windows, values.round(_DECIMALS).tolist(), strict=True))


def _add_thresholds(
    values: dict[int, float], parameters: EntropyParameters, time_zone: tzinfo
) -> list[ScoredWindow]:
    """Compare each window with those at the same local time in its week, itself included.

    Weeks are counted from the first day. An incomplete last week is extended backwards.
    """
    duration = parameters.window * MINUTE
    positions: dict[int, tuple[int, int]] = {}
    groups: dict[tuple[int, int], list[float]] = defaultdict(list)
    for start, value in values.items():
        local = datetime.fromtimestamp(start, time_zone)
        slot = (local.hour * HOUR + local.minute * MINUTE) // duration
        positions[start] = (local.toordinal(), slot)
        groups[positions[start]].append(value)
    first_day = min(groups, default=(0, 0))[0]
    last_day = max(groups, default=(0, 0))[0]
    scores = []
    for start, (day, slot) in positions.items():
        week_start = min(day - (day - first_day) % WEEK_DAYS, last_day - WEEK_DAYS + 1)
        week = [
            value
            for other_day in range(week_start, week_start + WEEK_DAYS)
            for value in groups.get((other_day, slot), ())
        ]
        threshold = None
        if len(week) >= MIN_DAYS:
            threshold = round(fmean(week) + parameters.multiplier * pstdev(week), _DECIMALS)
        scores.append(ScoredWindow(start, start + duration, values[start], threshold))
    return scores
