"""Finds the candidate visits in the frames, and computes their features.

A closed candidate lasts from one door event to a later one. An open candidate lasts from a door
event to a frame, and is the hypothesis that the visitor is still there in that frame.
"""

from dataclasses import dataclass
import math
from typing import Final, NamedTuple

import numpy as np

from .frames import BYTE_SCALE, FRAME_SECONDS, FRAMES_PER_DAY, NO_CLOSING, Array, Frames, Residents
from .hyperparameters import Hyperparameters
from .normalization import compute_hsmm_weights
from .weights import Feature

MAX_EVENTS: Final = 8
"""Maximum number of door events after a candidate's first."""
MAX_EMPTY_FRAMES: Final = 20
"""A candidate contains fewer frames than this in which the home is empty."""
LEAD_FRAMES: Final = 5
"""Number of frames before a candidate that its features use."""
_DEVICE_WEIGHT = 0.7
"""Factor on the devices' evidence of presence, which `Feature.HSMM_VISITOR` contains too."""
_ARRIVAL_FRAMES = 2
_REFERENCE_SECONDS = 1800


class DoorEvents(NamedTuple):
    """Groups of openings and closings in quick succession. Each array has shape (n_events,).

    A door that stands open gives one event when it opens, and another when it closes.
    """

    start_times: Array
    end_times: Array
    departure_times: Array
    """The last opening, or the closing in an event without one."""
    first_indices: Array
    """The frame of the first opening or closing."""
    last_indices: Array
    left_open: Array


class Exposure(NamedTuple):
    """The amount of data from which a home's rates are estimated."""

    days: float
    """With a working door sensor."""
    event_count: float
    """Expected number of door events with someone at home both before and after."""


@dataclass(frozen=True, slots=True)
class Candidates:
    """Candidates in order of their end times."""

    intervals: Array
    """Start and end times, shape (n, 2)."""
    features: Array
    """Shape (n, n_features)."""
    offsets: Array
    """Log-likelihood ratio from devices, which has no fitted weight, shape (n,)."""
    ready_indices: Array
    """The last frame that the features depend on, shape (n,)."""

    def compute_scores(self, weights: Array) -> Array:
        """Return the log odds of each candidate against no visit, shape (n,)."""
        return np.asarray((self.features * weights).sum(axis=1) + self.offsets)

    def select(self, mask: Array) -> Candidates:
        return Candidates(
            self.intervals[mask], self.features[mask], self.offsets[mask], self.ready_indices[mask]
        )


class _FrameIndices(NamedTuple):
    """The frames from which each candidate's features are read. Each array has shape (n,)."""

    evidence_start: Array
    """The first frame whose motion and device evidence count."""
    before_end: Array
    last: Array
    after: Array
    ready: Array


def find_door_events(frames: Frames, max_gap_seconds: float) -> DoorEvents:
    """Group the openings and closings that are at most `max_gap_seconds` apart."""
    (opening_indices,) = frames["has_opening"].nonzero()
    (closing_indices,) = (frames["closing_ms"][:, 0] != NO_CLOSING).nonzero()
    indices = np.concatenate([opening_indices, closing_indices]).repeat(2)
    offsets_ms = np.concatenate(
        [frames["opening_ms"][opening_indices], frames["closing_ms"][closing_indices]]
    )
    times = (frames["number"][indices] * (1000.0 * FRAME_SECONDS) + offsets_ms.ravel()) / 1000
    order = times.argsort(kind="stable")
    times = times[order]
    is_boundary = np.ones(len(times) + 1, bool)
    is_boundary[1:-1] = times[1:] - times[:-1] > max_gap_seconds
    is_first = is_boundary[:-1]
    is_last = is_boundary[1:]
    is_opening = order < 2 * len(opening_indices)
    last_opening_times = np.maximum.accumulate(times * is_opening)
    return DoorEvents(
        start_times=times[is_first],
        end_times=times[is_last],
        departure_times=np.maximum(last_opening_times[is_last], times[is_first]),
        first_indices=indices[order[is_first]],
        last_indices=indices[order[is_last]],
        left_open=is_opening[is_last],
    )


class CandidateBuilder:
    """Builds the candidates of `frames`. A candidate's features use no frame after it is ready."""

    def __init__(self, frames: Frames, hyperparameters: Hyperparameters) -> None:
        self._frames = frames
        self._hyperparameters = hyperparameters
        self._events = find_door_events(frames, hyperparameters.door_event_gap_seconds)
        # Every value is a multiple of a power of two, so sums do not depend on the first frame.
        monitored = frames["room_coverage"] > 0
        columns = {
            "monitored": monitored,
            "active": frames["activity"] > 0,
            "room_quantile": frames["room_quantile"] * monitored,
            "total_quantile": frames["total_quantile"],
            "motion_evidence": frames["motion_evidence"],
            "device_evidence": frames["device_evidence"],
            "arrival_evidence": frames["arrival_evidence"],
            "filtered_empty": frames["filtered_empty"],
        }
        sums = np.zeros((len(columns), len(frames) + 1))
        np.array(list(columns.values()), float).cumsum(axis=1, out=sums[:, 1:])
        self._cumulative = dict(zip(columns, sums, strict=True))

    def build_closed(self, start: int = 0, *, final: bool = False) -> Candidates:
        """Return the closed candidates that become ready in `frames[start:]`.

        If `final`, no more frames follow, and every candidate is ready in the last frame.
        """
        events = self._events
        frame_count = len(self._frames)
        ready_indices = events.last_indices + self._hyperparameters.decision_delay_frames
        if final:
            ready_indices = np.minimum(ready_indices, frame_count - 1)
        (last_events,) = ((ready_indices >= start) & (ready_indices < frame_count)).nonzero()
        pairs, first_events = self._find_first_events(
            last_events - 1, events.first_indices[last_events]
        )
        last_events = last_events[pairs]

        end_indices = events.first_indices[last_events]
        ready_indices = ready_indices[last_events]
        after_indices = np.minimum(self._find_after_indices()[last_events], ready_indices)
        return self._build(
            first_events,
            last_events - 1,
            events.departure_times[last_events],
            _FrameIndices(
                evidence_start=events.last_indices[first_events] + 1,
                before_end=end_indices - 1,
                last=end_indices,
                after=after_indices,
                ready=ready_indices,
            ),
        )

    def build_open(self, start: int = 0) -> Candidates:
        """Return the open candidates of each of `frames[start:]`."""
        indices = np.arange(start, len(self._frames))
        latest_events = self._events.first_indices.searchsorted(indices, "right") - 1
        pairs, first_events = self._find_first_events(latest_events, indices)
        indices = indices[pairs]
        end_times = (self._frames["number"][indices] + 1.0) * FRAME_SECONDS
        latest_events = latest_events[pairs]
        # The visit may have ended at the latest event, which explains all earlier evidence as well.
        evidence_starts = self._events.last_indices[latest_events] + 1
        return self._build(
            first_events,
            latest_events,
            end_times,
            _FrameIndices(evidence_starts, indices, indices, indices, indices),
        )

    def measure_exposure(self) -> Exposure:
        """Return the amount of door data in the scored frames."""
        frames = self._frames
        indices = self._events.first_indices
        empty = np.maximum(
            frames["filtered_empty"][np.maximum(indices - 1, 0)],
            frames["filtered_empty"][np.minimum(self._find_after_indices(), len(frames) - 1)],
        )
        coverage = frames["door_coverage"].sum(where=frames["scored"])
        return Exposure(
            days=float(coverage / BYTE_SCALE / FRAMES_PER_DAY),
            event_count=float((1 - empty / BYTE_SCALE).sum(where=frames["scored"][indices])),
        )

    def _find_after_indices(self) -> Array:
        """Return for each event the frame that shows whether it left the home empty."""
        events = self._events
        next_indices = np.append(events.first_indices, len(self._frames) + 1)[1:]
        latest = events.last_indices + self._hyperparameters.decision_delay_frames
        return np.asarray(np.minimum(np.maximum(next_indices - 1, events.last_indices + 1), latest))

    def _find_first_events(self, latest_events: Array, end_indices: Array) -> tuple[Array, Array]:
        """Pair each end with the events up to its `latest_events` at which a visit may start.

        Returns for each pair the position of its end in the arguments, and its event.
        """
        positions, distances = (latest_events[:, None] >= np.arange(MAX_EVENTS)).nonzero()
        first_events = latest_events[positions] - distances
        starts = self._events.first_indices[first_events]
        ends = end_indices[positions]
        numbers = self._frames["number"]
        lengths = ends - starts
        valid = (lengths > 0) & (lengths <= self._hyperparameters.min_stay_frames)
        valid &= numbers[ends] - numbers[starts] == lengths
        valid &= self._sum_column("filtered_empty", starts, ends) < MAX_EMPTY_FRAMES * BYTE_SCALE
        return positions[valid], first_events[valid]

    def _sum_column(self, column: str, starts: Array, ends: Array) -> Array:
        """Return the sums of `column` over the half-open ranges of frames."""
        cumulative = self._cumulative[column]
        return np.asarray(cumulative[ends] - cumulative[starts])

    def _build(
        self,
        first_events: Array,
        latest_events: Array,
        end_times: Array,
        indices: _FrameIndices,
    ) -> Candidates:
        """Compute the features. `latest_events` are the last events before `end_times`."""
        frames = self._frames
        events = self._events
        if not len(first_events):
            return Candidates(
                np.zeros((0, 2)), np.zeros((0, len(Feature))), end_times, indices.ready
            )
        door_indices = events.first_indices[first_events]
        starts = np.minimum(events.last_indices[first_events] + 1, indices.last)
        evidence_starts = np.minimum(indices.evidence_start, indices.last)
        ends = indices.last + 1
        arrival_ends = np.minimum(starts + _ARRIVAL_FRAMES, ends)
        start_times = events.start_times[first_events]
        durations = end_times - start_times

        # The door's state is known only between events.
        open_seconds = (events.start_times[1:] - events.end_times[:-1]) * events.left_open[:-1]
        open_before = np.append(0, open_seconds.round().cumsum())
        since_event = end_times - events.end_times[latest_events]
        is_complete = since_event > self._hyperparameters.door_event_gap_seconds
        open_seconds = open_before[latest_events] - open_before[first_events]
        open_seconds += since_event * (is_complete & events.left_open[latest_events])

        log_durations = np.log(np.maximum(durations, FRAME_SECONDS) / _REFERENCE_SECONDS)
        monitored_counts = np.maximum(self._sum_column("monitored", evidence_starts, ends), 1)
        lead_starts = np.maximum(door_indices - LEAD_FRAMES, 0)
        features = np.empty((len(first_events), len(Feature)))
        columns = features.T
        columns[Feature.BIAS] = 1
        columns[Feature.LOG_DURATION] = log_durations
        columns[Feature.LOG_DURATION_SQUARED] = log_durations**2
        columns[Feature.EVIDENCE] = self._sum_column("motion_evidence", evidence_starts, ends)
        columns[Feature.ROOM_ACTIVITY] = self._sum_column(
            "room_quantile", evidence_starts, ends
        ) / (BYTE_SCALE * monitored_counts)
        columns[Feature.ARRIVAL_ACTIVITY] = self._sum_column(
            "total_quantile", starts, arrival_ends
        ) / (BYTE_SCALE * (arrival_ends - starts))
        columns[Feature.ACTIVITY_BEFORE] = (
            self._sum_column("active", lead_starts, door_indices) / LEAD_FRAMES
        )
        columns[Feature.EMPTY_BEFORE] = (
            frames["filtered_empty"][np.maximum(door_indices - 1, 0)] / BYTE_SCALE
        )
        columns[Feature.EMPTY_INSIDE] = np.log1p(
            self._sum_column("filtered_empty", starts, ends) / BYTE_SCALE
        )
        columns[Feature.EMPTY_AFTER] = frames["filtered_empty"][indices.after] / BYTE_SCALE
        columns[Feature.DOOR_EVENTS] = np.log1p(latest_events - first_events)
        columns[Feature.DOOR_OPEN] = open_seconds / durations
        columns[Feature.HSMM_VISITOR] = frames["filtered_visitor"][indices.before_end] / BYTE_SCALE
        columns[Feature.HSMM_VISITOR] *= compute_hsmm_weights(frames["logit_shift"][door_indices])

        offsets = _DEVICE_WEIGHT * self._sum_column("device_evidence", evidence_starts, ends)
        offsets += self._sum_column("arrival_evidence", door_indices, starts)
        is_return = frames["residents"][door_indices] == Residents.RETURNING.value
        offsets += is_return * math.log(self._hyperparameters.resident_arrival_weight)
        return Candidates(np.array([start_times, end_times]).T, features, offsets, indices.ready)
