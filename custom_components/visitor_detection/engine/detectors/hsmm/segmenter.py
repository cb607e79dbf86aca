"""Combines the scored candidates and the occupancy model's posterior into a list of visits.

The candidates decide the visits that start and end at a monitored door. The occupancy model decides
stays, and adds the visits that overlap no accepted candidate.
"""

from dataclasses import dataclass, replace
from enum import Enum, auto
import math
from typing import NamedTuple

import numpy as np

from ...config import Layout
from ...reasons import Reason, ReasonCode
from ...units import MINUTE
from ..base import VisitCandidate
from .devices import DeviceEvidence
from .features import pack_windows
from .frames import (
    BYTE_SCALE,
    CONTEXT_FRAMES,
    FRAME_SECONDS,
    NO_CLOSING,
    Array,
    Frames,
    Residents,
    Run,
    find_runs,
    get_transition_time,
    merge_runs,
)
from .hyperparameters import Hyperparameters, Thresholds
from .model import OccupancyHmm
from .normalization import compute_hsmm_weights
from .reasons import build_motion_reasons
from .smoother import SmoothedFrames
from .tracker import Presence, Segmentation

_MIN_AWAY_ENTRY_FRAMES = 20 * MINUTE // FRAME_SECONDS
_AWAY_ENTRY_PROBABILITY = 0.9
_MIN_RUN_PROBABILITY = 0.4
_MIN_CROWD_FRAMES = 20
_REASON_REFRESH_SECONDS = 10 * MINUTE
_MIN_CONFIDENCE_CHANGE = 0.03
_MAX_CONFIDENCE = 0.99
_SUFFICIENT_REASONS = (ReasonCode.KNOWN_VISITOR, ReasonCode.PEOPLE_COUNTED)


class UpdateKind(Enum):
    """The situation in which the segmenter runs."""

    FIRST = auto()
    """After the first fit. The whole window is open to revision."""
    REGULAR = auto()
    FINAL = auto()
    """The data has stopped, so no decision can be deferred."""


@dataclass(frozen=True, slots=True)
class SegmenterInput:
    """The smoother's window."""

    context: Frames
    """The window's frames, after the `CONTEXT_FRAMES` before them."""
    posterior: SmoothedFrames
    segmentation: Segmentation
    presence: Presence
    """Of the newest frame."""
    model: OccupancyHmm
    kind: UpdateKind

    @property
    def frames(self) -> Frames:
        return self.context[CONTEXT_FRAMES:]


@dataclass
class SegmenterState:
    """The visits that overlap the window, in order."""

    candidates: tuple[VisitCandidate, ...] = ()
    present: bool = False
    reasons_time: float = 0
    """When the reasons of the ongoing visit were last computed."""
    absent_since: float = 0
    """When `present` was switched off, while the last visit has no end yet. Otherwise 0."""

    @property
    def is_ongoing(self) -> bool:
        """Whether the last candidate has no end yet."""
        return bool(self.candidates) and self.candidates[-1].end is None


class _Proposal(NamedTuple):
    """A possible visit. `end` is infinite if it reaches the newest frame."""

    start: float
    end: float
    probability: float
    has_priority: bool = False
    """It replaces the scored candidates that it overlaps, rather than the reverse."""

    def overlaps(self, start: float, end: float) -> bool:
        return self.start < end and start < self.end


class VisitSegmenter:
    """Converts a `SegmenterInput` into visits and a probability for each frame."""

    def __init__(
        self,
        layout: Layout,
        devices: DeviceEvidence,
        thresholds: Thresholds,
        hyperparameters: Hyperparameters,
    ) -> None:
        self._layout = layout
        self._devices = devices
        self._hyperparameters = hyperparameters
        self._thresholds = thresholds
        self.state = SegmenterState()

    def calibrate(self, posteriors: Array, door_coverage: Array) -> Array:
        """Reduce the occupancy model's probabilities of a visitor, more so at a monitored door."""
        doorless, monitored = self._hyperparameters.hsmm_logit_penalties
        divisors = np.exp(doorless + (monitored - doorless) / BYTE_SCALE * door_coverage)
        return np.asarray(posteriors / (posteriors + (1 - posteriors) * divisors))

    def is_presence_changing(self, probability: float) -> bool:
        """Return whether a frame with this probability of a visitor switches `state.present`."""
        return self._is_present(probability) != self.state.present

    def _is_present(self, probability: float) -> bool:
        thresholds = self._thresholds
        return probability >= (thresholds.absence if self.state.present else thresholds.presence)

    def update(self, window: SegmenterInput) -> Array:
        """Revise `state`, and return the probability of a visitor, shape (n_frames,)."""
        frames = window.frames
        now = (int(frames["number"][-1]) + 1) * FRAME_SECONDS
        inferred = self._propose_from_posterior(window)
        ended = self._select_ended_visits(window, [item for item in inferred if item.end < now])

        probability = float(
            self.calibrate(window.posterior.visitor[-1], frames["door_coverage"][-1])
        )
        current = _Proposal(now - FRAME_SECONDS, math.inf, probability)
        if inferred and inferred[-1].end == math.inf:
            current = inferred[-1]
            if ended and ended[-1].end > current.start and not current.has_priority:
                # A candidate says that the visit ended at a door event, which is evidence against.
                probability = float(
                    self.calibrate(np.array(current.probability), frames["door_coverage"][-1])
                )
                current = current._replace(probability=probability)
        if window.presence.probability >= current.probability and not current.has_priority:
            current = _Proposal(window.presence.start or now, math.inf, window.presence.probability)
        ongoing = self._update_presence(current, ended, window.kind, now)

        visits = ended
        if ongoing:
            visits = [*(item for item in ended if item.end <= ongoing.start), ongoing]
        self.state.candidates = self._merge_with_reported(window, visits, now)
        probabilities = self._compute_frame_probabilities(window, inferred)
        if self.state.present and ongoing:
            first, _ = _find_frames(frames, ongoing.start, now)
            np.maximum(probabilities[first:], ongoing.probability, out=probabilities[first:])
        probabilities[-1] = current.probability
        return np.asarray(probabilities * frames["observed"])

    def finalize(self, time: float) -> tuple[VisitCandidate, ...]:
        """Remove and return all candidates, ended at `time` at the latest."""
        candidates = self.state.candidates
        self.state = SegmenterState()
        return tuple(
            replace(item, end=min(item.end_or_inf, time))
            for item in candidates
            if item.start < time
        )

    def discard_before(self, time: float) -> None:
        """Drop the candidates that start before `time`."""
        candidates = tuple(item for item in self.state.candidates if item.start >= time)
        self.state = SegmenterState(candidates, self.state.present and bool(candidates))

    def _propose_from_posterior(self, window: SegmenterInput) -> list[_Proposal]:
        """Return the occupancy model's visits, in order."""
        entries = self._find_entries_while_away(window)
        is_visit = (window.posterior.visitor > _MIN_RUN_PROBABILITY) & window.frames["observed"]
        for start, end in entries:
            is_visit[start:end] = True
        proposals = []
        for run in merge_runs(find_runs(is_visit), self._hyperparameters.decision_delay_frames):
            proposal = self._evaluate_run(window, run)
            if any(run[0] <= entry < run[1] for entry, _ in entries):
                probability = max(proposal.probability, _AWAY_ENTRY_PROBABILITY)
                proposal = proposal._replace(probability=probability, has_priority=True)
            proposals.append(proposal)
        return proposals

    def _evaluate_run(self, window: SegmenterInput, run: Run) -> _Proposal:
        """Return the times and the probability of a run of frames in which a visitor is likely."""
        frames = window.frames
        start, end = run
        start_time = get_transition_time(frames, start)
        weight = float(compute_hsmm_weights(frames["logit_shift"][start]))
        last_time = int(frames["number"][end - 1]) * FRAME_SECONDS
        for reported in self.state.candidates:
            until = min(reported.end_or_inf, last_time)
            if start_time < until and self._is_stay(reported.start, until):
                # The run continues a reported stay, which may have begun before the window.
                weight = 1
                if reported.start < int(frames["number"][0]) * FRAME_SECONDS:
                    start_time = reported.start
        is_stay = self._is_stay(start_time, last_time)
        door_coverage = frames["door_coverage"][end - 1]
        if end == len(frames):
            probability = self.calibrate(window.posterior.visitor[-1], door_coverage)
            return _Proposal(start_time, math.inf, weight * float(probability), is_stay)

        probability = self.calibrate(window.posterior.visitor[start:end].mean(), door_coverage)
        if not is_stay and _is_between_door_events(frames, run):
            # This visit counts only if its candidate was rejected, which is evidence against it.
            probability = self.calibrate(probability, door_coverage)
        end_time = get_transition_time(frames, end, last_opening=True)
        return _Proposal(start_time, end_time, weight * float(probability), is_stay)

    def _find_entries_while_away(self, window: SegmenterInput) -> list[Run]:
        """Return the runs in which someone entered and stayed while all residents were away.

        A run must start with an opening, which a wrong position does not. It must also end with
        one: otherwise the resident had returned, and the position was stale.
        """
        if not self._layout.persons:
            return []
        frames = window.frames
        away = frames["residents"] == Residents.NONE.value
        has_opening = frames["has_opening"]
        return [
            (start, end)
            for start, end in find_runs(away & (window.posterior.empty <= 0.5) & frames["observed"])
            if start > 0
            and away[start - 1]
            and has_opening[start]
            and end - start >= _MIN_AWAY_ENTRY_FRAMES
            and np.count_nonzero(frames["activity"][start:end]) >= 3
            and (end >= len(frames) - 2 or has_opening[end : end + 3].any())
        ]

    def _select_ended_visits(
        self, window: SegmenterInput, inferred: list[_Proposal]
    ) -> list[_Proposal]:
        """Return the disjoint visits that have ended and are probable enough, in order."""
        hyperparameters = self._hyperparameters
        now = (int(window.frames["number"][-1]) + 1) * FRAME_SECONDS
        delay = hyperparameters.decision_delay_frames * FRAME_SECONDS
        if window.kind is not UpdateKind.FINAL:
            inferred = [item for item in inferred if item.end + delay <= now]
        window_start = int(window.frames["number"][0]) * FRAME_SECONDS
        reported_stays = (
            _Proposal(item.start, item.end, item.confidence or 0, has_priority=True)
            for item in self.state.candidates
            if item.end is not None
            and item.end > window_start
            and self._is_stay(item.start, item.end)
        )
        selected: list[_Proposal] = []
        for proposal in (
            *(item for item in inferred if item.has_priority),
            *reported_stays,
            *(_Proposal(*visit) for visit in window.segmentation.visits),
            *(item for item in inferred if not item.has_priority),
        ):
            threshold = self._thresholds.logging
            if any(
                proposal.overlaps(item.start, item.end_or_inf) for item in self.state.candidates
            ):
                threshold = self._thresholds.absence
            elif proposal.has_priority:
                threshold = self._thresholds.presence
            if (
                proposal.probability >= threshold
                and proposal.end - proposal.start >= hyperparameters.min_visit_seconds
                and not any(item.overlaps(proposal.start, proposal.end) for item in selected)
            ):
                selected.append(proposal)
        return sorted(selected)

    def _update_presence(
        self, current: _Proposal, ended: list[_Proposal], kind: UpdateKind, now: float
    ) -> _Proposal | None:
        """Update `present` from the newest frame. Returns the newest visit, unless in `ended`."""
        state = self.state
        reported = state.candidates[-1] if state.is_ongoing else None
        state.present = self._is_present(current.probability)
        if ended and ended[-1].end > current.start and not current.has_priority:
            # The visit may have ended at a door event, so going on must be as probable as arriving.
            state.present = current.probability >= self._thresholds.presence
        if state.present:
            state.absent_since = 0
            return current._replace(start=self._choose_start(current, reported, ended))
        if reported is None:
            return None
        # The visit stays open until the candidates that end at its last door event are ready.
        state.absent_since = state.absent_since or now
        timeout = (self._hyperparameters.decision_delay_frames + 2) * FRAME_SECONDS
        is_stay = self._is_stay(reported.start, state.absent_since)
        is_decided = not is_stay and bool(ended) and ended[-1].end > reported.start
        visit = _Proposal(reported.start, math.inf, reported.confidence or 0, is_stay)
        if not (is_decided or kind is UpdateKind.FINAL or now >= state.absent_since + timeout):
            return visit
        visit = visit._replace(end=state.absent_since)
        state.absent_since = 0
        # The window holds only the end of a stay, so the posterior may revise but not withdraw it.
        is_revised = any(item.has_priority and item.end > visit.start for item in ended)
        return visit if is_stay and not is_revised else None

    def _is_stay(self, start: float, end: float) -> bool:
        return end - start >= self._hyperparameters.min_stay_frames * FRAME_SECONDS

    def _choose_start(
        self, current: _Proposal, reported: VisitCandidate | None, ended: list[_Proposal]
    ) -> float:
        """Return the start of the ongoing visit, without undoing an end that was reported."""
        start = current.start
        if reported and not any(reported.start < item.end <= start for item in ended):
            start = min(start, reported.start)
        ends = [item.end for item in self.state.candidates if item.end is not None]
        if ends and start < ends[-1] and not current.has_priority:
            return reported.start if reported else ends[-1]
        return start

    def _merge_with_reported(
        self, window: SegmenterInput, visits: list[_Proposal], now: float
    ) -> tuple[VisitCandidate, ...]:
        """Return the finalized visits of the window, and `visits` for the time after them."""
        state = self.state
        window_start = int(window.frames["number"][0]) * FRAME_SECONDS
        finalized_until = now - self._hyperparameters.finalization_frames * FRAME_SECONDS
        if window.kind is UpdateKind.FIRST:
            finalized_until = window_start
        open_starts = (item.start for item in state.candidates if item.end_or_inf > finalized_until)
        open_since = min([finalized_until, *open_starts])
        # A stay may become evident only after its start has been finalized.
        visits = [item for item in visits if item.end > open_since or item.has_priority]
        visits = [part for visit in visits for part in self._split_at_reported_visits(visit)]
        finalized = [
            item
            for item in state.candidates
            if window_start < item.end_or_inf <= open_since
            and not any(visit.overlaps(item.start, item.end_or_inf) for visit in visits)
        ]
        revised = (self._build_candidate(window, visit, now) for visit in visits)
        return tuple(sorted([*finalized, *revised], key=lambda item: item.start))

    def _split_at_reported_visits(self, visit: _Proposal) -> list[_Proposal]:
        """Return `visit`, without merging visits that were reported apart, unless it is a stay."""
        overlapped = [
            item for item in self.state.candidates if visit.overlaps(item.start, item.end_or_inf)
        ]
        if visit.has_priority or len(overlapped) < 2:
            return [visit]
        *earlier, last = overlapped
        kept = (_Proposal(item.start, item.end_or_inf, item.confidence or 0) for item in earlier)
        return [*kept, visit._replace(start=last.start)]

    def _build_candidate(
        self, window: SegmenterInput, visit: _Proposal, now: float
    ) -> VisitCandidate:
        """Return the reported candidate for `visit` if it is close enough, or else a new one."""
        state = self.state
        confidence = round(min(_MAX_CONFIDENCE, visit.probability), 2)
        reported = next((item for item in state.candidates if item.start == visit.start), None)
        if reported and reported.end_or_inf == visit.end:
            if reported.end is None:
                if not state.present or now - state.reasons_time < _REASON_REFRESH_SECONDS:
                    return reported
            elif abs((reported.confidence or 0) - confidence) < _MIN_CONFIDENCE_CHANGE:
                return reported

        frames = window.frames
        start, end = _find_frames(frames, visit.start, min(visit.end, now))
        door_confirmed = _has_door_event(frames[start : start + 1])
        if reported and visit.start < int(frames["number"][0]) * FRAME_SECONDS:
            door_confirmed = reported.door_confirmed
        if visit.end == math.inf:
            state.reasons_time = now
            candidate = VisitCandidate(visit.start, None, door_confirmed, confidence)
        else:
            door_confirmed &= _has_door_event(frames[end : end + 1])
            candidate = VisitCandidate(visit.start, visit.end, door_confirmed, confidence)
        return self._add_reasons(candidate, window, (start, max(start + 1, end)))

    def _compute_frame_probabilities(
        self, window: SegmenterInput, inferred: list[_Proposal]
    ) -> Array:
        """Return the candidates' summed marginals, or the occupancy model's where it decides."""
        frames = window.frames
        segmentation = window.segmentation
        bounds = frames["number"].searchsorted(segmentation.intervals // FRAME_SECONDS)
        steps = np.bincount(
            bounds.ravel(), np.outer(segmentation.marginals, (1, -1)).ravel(), len(frames) + 1
        )
        doorless = window.posterior.visitor * (1 - frames["door_coverage"] / BYTE_SCALE)
        probabilities = np.maximum(steps[:-1].cumsum(), doorless)
        for proposal in inferred:
            part = probabilities[slice(*_find_frames(frames, proposal.start, proposal.end))]
            np.maximum(part, proposal.probability, out=part)
        return np.asarray(np.minimum(probabilities, 1))

    def _add_reasons(
        self, candidate: VisitCandidate, window: SegmenterInput, run: Run
    ) -> VisitCandidate:
        """Return `candidate` with its reasons, and with whether there are several visitors."""
        start, end = run
        reasons = []
        several = False
        if any(start <= entry < end for entry, _ in self._find_entries_while_away(window)):
            reasons.append(Reason(ReasonCode.RESIDENT_AWAY))
        if classifier := window.model.classifier:
            names = {room.code: room.name for room in self._layout.rooms}
            # Only the windows that lie completely after the visit's first frame.
            windows = pack_windows(window.frames[start + 1 : end])
            reasons += build_motion_reasons(
                classifier.extractor,
                classifier.state.baseline,
                classifier.select_sensors(windows),
                [names[code] for code in dict.fromkeys(classifier.state.rooms)],
            )
            logits = window.model.compute_logits(window.context[start : end + CONTEXT_FRAMES])
            crowd_frames = np.count_nonzero(logits > classifier.state.crowd_logit)
            several = bool(crowd_frames >= max(_MIN_CROWD_FRAMES, (end - start) / 5))

        numbers = window.frames["number"]
        device_reasons = self._devices.build_reasons(
            self._layout, int(numbers[start]), int(numbers[end - 1])
        )
        if not reasons and not any(item.code in _SUFFICIENT_REASONS for item in device_reasons):
            reasons = [Reason(ReasonCode.UNLIKE_ALONE)]
        if candidate.door_confirmed:
            is_ongoing = candidate.end is None
            code = ReasonCode.DOOR_AT_START if is_ongoing else ReasonCode.DOOR_AT_BOTH_ENDS
            reasons = [*reasons[:2], Reason(code)]
        return replace(candidate, multiple_visitors=several, reasons=(*device_reasons, *reasons))


def _find_frames(frames: Frames, start: float, end: float) -> Run:
    """Return the indices of the frames that contain the times `start` and `end`."""
    first, last = frames["number"].searchsorted(np.floor(np.array([start, end]) / FRAME_SECONDS))
    return int(first), int(last)


def _has_door_event(frames: Frames) -> bool:
    return bool((frames["has_opening"] | (frames["closing_ms"][:, 0] != NO_CLOSING)).any())


def _is_between_door_events(frames: Frames, run: Run) -> bool:
    return all(_has_door_event(frames[max(0, index - 1) : index + 2]) for index in run)
