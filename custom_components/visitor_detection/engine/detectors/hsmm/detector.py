"""Runs the stages on a batch: frames, emissions, filter, smoother, segmenter.

A batch is split where the model or the frame table changes: at a fit, a gap in the data, a room's
failure and a resident's return. The smoother and the segmenter run only at the frames that
`_run_due_updates` selects from the filtered posterior, so the output does not depend on batch size.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
import zlib

import numpy as np

from ...config import Layout
from ...preprocessing.frames import FrameBatch
from ...serialization import load_record, serialize_state
from ...units import DAY, MINUTE, Interval, JsonObject
from ..base import (
    Detector,
    DetectorResult,
    DetectorUpdate,
    FrameEvidence,
    IncompatibleModelError,
    Labels,
    Occupancy,
    ProbabilitySegment,
    QualityMetrics,
    Question,
    Sensitivity,
    TrainingStatus,
)
from .adaptation import MIN_SCORE, Adaptation, estimate_rate_offset, fit_adaptation
from .candidates import CandidateBuilder, Candidates
from .devices import DeviceEvidence, compute_state_weights
from .frame_builder import FrameBuilder
from .frames import (
    BYTE_SCALE,
    CONTEXT_FRAMES,
    FRAME_SECONDS,
    FRAMES_PER_DAY,
    Array,
    Frames,
    FrameTable,
    Residents,
    find_runs,
    get_transition_time,
)
from .hyperparameters import Hyperparameters
from .model import OccupancyHmm, Trellis
from .normalization import compute_hsmm_weights, estimate_logit_shifts, find_shift_updates
from .questions import MAX_VISIT_AGE, QUESTION_RETENTION, select_questions
from .segmenter import SegmenterInput, UpdateKind, VisitSegmenter
from .smoother import FixedLagSmoother
from .state import DetectorState, Progress
from .topology import INITIAL_DISTRIBUTION
from .tracker import CandidateTracker, segment_candidates
from .training import Trainer, TrainerState

_RETURN_MARGIN = 10 * MINUTE
"""Maximum time between a resident's reported return and their opening, in either order."""
_MIN_ABSENCE_FRAMES = 10 * MINUTE // FRAME_SECONDS
_DRIFT_LOOKBACK_FRAMES = 3 * FRAMES_PER_DAY
_EVIDENCE_LEVELS = 32
"""Stored evidence is rounded to this many steps per unit, so that it compresses well."""
_PROBABILITY_LEVELS = 50
"""Published probabilities are quantized, so that negligible revisions are not published."""


class HsmmDetector(Detector):
    """Infers whether the home is empty, has only its residents, or has a visitor."""

    def __init__(
        self,
        layout: Layout,
        sensitivity: Sensitivity,
        residents_confirmed: bool = False,
        hyperparameters: Hyperparameters | None = None,
    ) -> None:
        hyperparameters = hyperparameters or Hyperparameters()
        thresholds = {
            Sensitivity.CAUTIOUS: hyperparameters.cautious,
            Sensitivity.BALANCED: hyperparameters.balanced,
            Sensitivity.EAGER: hyperparameters.eager,
        }[sensitivity]
        self._layout = layout
        self._residents_confirmed = residents_confirmed
        self._hyperparameters = hyperparameters
        self._progress = Progress()
        self._builder = FrameBuilder(layout)
        self._table = FrameTable(layout)
        self._devices = DeviceEvidence(hyperparameters)
        self._trainer = Trainer(layout, self._table, self._devices, hyperparameters)
        self._segmenter = VisitSegmenter(layout, self._devices, thresholds, hyperparameters)
        self._adaptation = Adaptation()
        self._questions: tuple[Question, ...] = ()
        self._labels_checksum = 0
        self._updates: list[DetectorUpdate] = []
        """The output of the current `transform` call."""
        self._restart_filter(0, INITIAL_DISTRIBUTION)

    @property
    def training_status(self) -> TrainingStatus | None:
        trainer = self._trainer
        if trainer.model is None or trainer.model.classifier is None:
            seconds_left = trainer.next_fit_seconds - self._progress.observed_seconds
            return TrainingStatus("history", max(MINUTE, seconds_left))
        if trainer.state.has_extra_residents and not self._residents_confirmed:
            return TrainingStatus("residents")
        return None

    def transform(self, batch: FrameBatch) -> list[DetectorUpdate]:
        self._updates = []
        frames, ready_times = self._builder.transform(batch)
        for time, observations in batch.observations.items():
            if batch.frames["observed"][(time - batch.start) // MINUTE]:
                self._devices.add_observations(time, observations)

        times = ready_times.tolist()
        for start, end in pairwise(self._find_split_times(batch)):
            part = slice(bisect_left(times, start + 1), bisect_left(times, end + 1))
            minute = batch.frames[(start - batch.start) // MINUTE]
            if minute["observed"]:
                self._start_observed_interval(start, minute)
                self._process_observed_frames(batch, frames[part], times[part])
                self._advance_clock(end)
            elif batch.missing_since is not None and end == batch.end:
                self._handle_interruption(batch.missing_since, end)
            elif not self._progress.interrupted:
                self._match_resident_return(start, minute)
                self._process_gap((start, end), frames[part], times[part])
            if opening_count := bisect_left(batch.openings, end):
                self._progress.last_opening_time = batch.openings[opening_count - 1]
        self._devices.discard_pending(self._builder.state.next_frame)
        return self._updates

    def _find_split_times(self, batch: FrameBatch) -> list[int]:
        """Return the bounds of the intervals in which only a fit can change the parameters."""
        observed = batch.frames["observed"]
        rooms = batch.frames["unmonitored_rooms"]
        changed = (observed[1:] != observed[:-1]) | (rooms[1:] != rooms[:-1])
        times = [batch.start + (index + 1) * MINUTE for index in changed.nonzero()[0].tolist()]
        for index in batch.frames["resident_returned"].nonzero()[0].tolist():
            times += (batch.start + index * MINUTE + delay for delay in (0, _RETURN_MARGIN))
        times.append(self._progress.resident_return_time + _RETURN_MARGIN)
        if batch.missing_since is not None:
            times.append(batch.end - MINUTE)
        inner_times = {time for time in times if batch.start < time < batch.end}
        return [batch.start, *sorted(inner_times), batch.end]

    def _advance_clock(self, time: int) -> None:
        """Count the time from `observed_until` to `time` as observed."""
        self._progress.observed_seconds += time - self._progress.observed_until
        self._progress.observed_until = time

    def _emit_result(self, time: int, result: DetectorResult) -> None:
        self._updates.append(DetectorUpdate(time, result, self.training_status is not None))

    # Gaps in the data

    def _start_observed_interval(self, start: int, minute: np.void) -> None:
        progress = self._progress
        progress.interrupted = False
        progress.observed_until = start
        rooms = int(minute["unmonitored_rooms"])
        self._trainer.set_unmonitored_rooms(rooms, progress.observed_seconds)
        self._match_resident_return(start, minute)

    def _process_gap(self, interval: tuple[int, int], frames: Frames, times: list[int]) -> None:
        """Filter the unobserved frames of a short gap, and interrupt at a longer one."""
        start, end = interval
        observed_until = self._progress.observed_until
        max_gap = self._hyperparameters.max_bridged_gap_frames * FRAME_SECONDS
        timeout = max(observed_until + max_gap, start) + MINUTE
        self._process_frames(frames[: bisect_left(times, timeout)], ())
        if timeout <= end:
            self._handle_interruption(observed_until, timeout)

    def _handle_interruption(self, since: float, now: int) -> None:
        """Finalize the visits before `since`, from when data is missing, and restart the filter."""
        table = self._table
        self._progress.interrupted = True
        table.delete(table.find_index(since), len(table))
        self._trainer.refit_after_deletion(since)
        result = DetectorResult(since, (), present=False)
        if self._trainer.model and self._smoother.state.start < len(table):
            self._restart_filter(self._smoother.state.start, self._smoother.start_distribution)
            self._restart_tracker(final=True)
            result = self._update(self._trainer.model, len(table), UpdateKind.FINAL)
        candidates = self._segmenter.finalize(since)
        self._restart_filter(len(table), INITIAL_DISTRIBUTION)
        self._emit_result(
            now,
            replace(result, candidates=candidates, present=False, occupancy=None, probability=None),
        )

    # A resident's return

    def _match_resident_return(self, time: int, minute: np.void) -> None:
        """Attribute the openings around a resident's reported return to that resident."""
        progress = self._progress
        return_time = progress.resident_return_time
        if minute["resident_returned"]:
            progress.resident_return_time = time
            self._mark_returning(time - _RETURN_MARGIN)
        elif return_time and time >= return_time + _RETURN_MARGIN:
            progress.resident_return_time = 0
            opened = progress.last_opening_time
            if minute["door_monitored"] and time - DAY < opened < return_time - _RETURN_MARGIN:
                # No opening is near the report, so the report was late.
                self._mark_returning(opened)

    def _mark_returning(self, since: float) -> None:
        frames = self._table.frames[self._table.find_index(since) :]
        if len(frames):
            frames["residents"] = Residents.RETURNING
            frames["logit"] = np.nan
            self._restart_filter(self._smoother.state.start, self._smoother.start_distribution)
            self._progress.last_update_frame = 0

    # Filtering

    def _process_observed_frames(self, batch: FrameBatch, frames: Frames, times: list[int]) -> None:
        """Process frames that became complete at `times`, and fit the model when that is due."""
        progress = self._progress
        while times:
            seconds_left = self._trainer.next_fit_seconds - progress.observed_seconds
            index = bisect_left(times, progress.observed_until + seconds_left)
            self._process_frames(frames[: index + 1], times[:index])
            if index < len(times):
                minute = batch.frames[(times[index] - batch.start) // MINUTE - 1]
                timings = batch.timings[minute["timing_index"]]
                self._fit(times[index], [timing.hold for timing in timings])
            frames = frames[index + 1 :]
            times = times[index + 1 :]

    def _fit(self, time: int, hold_seconds: Sequence[float]) -> None:
        """Fit the model, and filter the smoother's window again with it."""
        self._advance_clock(time)
        trainer = self._trainer
        kind = UpdateKind.REGULAR if trainer.model else UpdateKind.FIRST
        max_frames = self._hyperparameters.max_training_days * FRAMES_PER_DAY
        deleted_count = max(0, len(self._table) - max_frames)
        self._delete_oldest_frames(deleted_count)
        model = trainer.fit(time - MINUTE, self._progress.observed_seconds, hold_seconds)
        start = (
            0 if kind is UpdateKind.FIRST else max(0, self._smoother.state.start - deleted_count)
        )
        self._restart_filter(start, self._smoother.start_distribution)
        self._choose_questions(self._adapt_weights(update_rate=True), time)
        self._emit_result(time, self._update(model, len(self._table), kind))

    def _adapt_weights(self, *, update_rate: bool) -> Candidates:
        """Fit the adaptation to all frames and labels. Returns all closed candidates."""
        hyperparameters = self._hyperparameters
        labels = self._trainer.labels
        builder = CandidateBuilder(self._table.frames, hyperparameters)
        candidates = builder.build_closed()
        scores = candidates.compute_scores(hyperparameters.weights.closed)
        candidates = candidates.select(scores > MIN_SCORE)
        rate_offset = self._adaptation.rate_offset
        if update_rate:
            rate_offset = estimate_rate_offset(
                candidates, builder.measure_exposure(), labels, rate_offset, hyperparameters
            )
        self._adaptation = fit_adaptation(candidates, labels, rate_offset, hyperparameters)
        self._progress.labels_checksum = self._labels_checksum
        self._restart_tracker()
        return candidates

    def _choose_questions(self, candidates: Candidates, now: float) -> None:
        """Drop the old questions, and add as many about `candidates` as the quota allows."""
        hyperparameters = self._hyperparameters
        recent = candidates.select(candidates.intervals[:, 1] > now - MAX_VISIT_AGE)
        scores = recent.compute_scores(self._adaptation.apply(hyperparameters.weights.closed))
        visits = segment_candidates(
            recent.intervals, scores, hyperparameters.min_visit_seconds
        ).visits
        asked = [item for item in self._questions if item.asked_at > now - QUESTION_RETENTION]
        clock = (now, self._progress.observed_seconds)
        self._questions = (*asked, *select_questions(visits, asked, self._trainer.labels, clock))

    def _process_frames(self, frames: Frames, update_times: Sequence[int]) -> None:
        """Append and filter `frames`. Only the first `len(update_times)` may cause an update."""
        if not len(frames):
            return
        if self._progress.resident_return_time:
            frames["residents"] = Residents.RETURNING
        table = self._table
        model = self._trainer.model
        if model and self._progress.labels_checksum != self._labels_checksum:
            self._adapt_weights(update_rate=False)
        offset = len(table)
        table.append(frames)
        frames = table.frames[offset:]
        trellis = None
        if model:
            self._write_motion_scores(model, offset)
            trellis = model.build_trellis(table.get_with_context(offset, len(table)))

        # A device's evidence depends on the posterior before its frame, so the filter stops there.
        numbers = frames["number"].tolist()
        pending = self._devices.state.pending
        stops = [index for index, number in enumerate(numbers) if index and number in pending]
        for start, end in pairwise([0, *stops, len(frames)]):
            if numbers[start] in pending:
                self._score_devices(frames[start])
            if model is None or trellis is None:
                continue
            filtered = self._filter(trellis, frames, slice(start, end))
            self._run_due_updates(model, offset + start, filtered, update_times[start:end])

    def _run_due_updates(
        self, model: OccupancyHmm, start: int, filtered: Array, times: Sequence[int]
    ) -> None:
        """Score the newly filtered frames from index `start` on, and update where that is due.

        `filtered` is from `FixedLagSmoother.filter`. Only the first `len(times)` frames may update.
        """
        hyperparameters = self._hyperparameters
        progress = self._progress
        segmenter = self._segmenter
        frames = self._table.frames[: start + len(filtered)]
        open_probabilities, has_new_candidates = self._tracker.extend(frames, start)
        frames = frames[start:]
        calibrated = segmenter.calibrate(filtered[:, 0], frames["door_coverage"])
        starting = calibrated * compute_hsmm_weights(frames["logit_shift"])
        probabilities = np.maximum(open_probabilities, [starting, calibrated]).T
        is_empty = filtered[:, 1] > hyperparameters.empty_threshold
        is_entry = (frames["residents"] == Residents.NONE.value) & ~is_empty
        for index, (time, number, probability, is_ready, empty, entered) in enumerate(
            zip(
                times,
                frames["number"].tolist(),
                probabilities.tolist(),
                has_new_candidates.tolist(),
                is_empty.tolist(),
                is_entry.tolist(),
                strict=False,
            ),
            start,
        ):
            interval = hyperparameters.idle_update_frames
            if progress.visit_pending or entered:
                interval = hyperparameters.active_update_frames
            if (
                is_ready
                or empty != progress.home_empty
                or number - progress.last_update_frame >= interval
                or segmenter.is_presence_changing(probability[segmenter.state.present])
            ):
                self._advance_clock(time)
                self._emit_result(time, self._update(model, index + 1, UpdateKind.REGULAR))

    def _score_devices(self, frame: np.void) -> None:
        visits = self._segmenter.state
        probability = self._smoother.visitor_probability
        suspected = visits.is_ongoing or probability > self._hyperparameters.suspicion_threshold
        self._devices.score_frame(frame, suspected=suspected, present=visits.present)

    def _filter(self, trellis: Trellis, frames: Frames, part: slice) -> Array:
        """Add the devices' evidence to one part of `trellis`, and pass it to the filter."""
        weights = trellis.weights[part]
        evidence = self._devices.get_evidence(frames[part])
        if evidence.any():
            weights *= compute_state_weights(evidence)[:, None]
        filtered = self._smoother.filter(weights)
        frames = frames[part]
        is_new = ~frames["scored"]
        if is_new.any():
            for name, values in (
                ("device_evidence", _round_evidence(evidence[:, 0])),
                ("arrival_evidence", _round_evidence(evidence[:, 1])),
                ("filtered_visitor", np.rint(BYTE_SCALE * filtered[:, 0])),
                ("filtered_empty", np.rint(BYTE_SCALE * filtered[:, 1])),
            ):
                frames[name][is_new] = values[is_new]
            frames["scored"] = True
        return filtered

    def _write_motion_scores(self, model: OccupancyHmm, start: int) -> None:
        """Write the columns that depend on motion alone, in the unscored frames from `start` on."""
        table = self._table
        context = table.get_with_context(start, len(table))
        frames = context[CONTEXT_FRAMES:]
        is_new = ~frames["scored"]
        if not is_new.any():
            return
        shifts = np.full(len(frames), context["logit_shift"][CONTEXT_FRAMES - 1])
        if updates := find_shift_updates(frames):
            first = max(0, start - _DRIFT_LOOKBACK_FRAMES)
            logits = model.compute_logits(table.get_with_context(first, len(table)))
            estimates = estimate_logit_shifts(
                table.frames[first:],
                logits,
                [start - first + index for index in updates],
                self._hyperparameters,
            )
            for index, estimate in zip(updates, estimates, strict=True):
                shifts[index:] = estimate
        frames["logit_shift"][is_new] = _round_evidence(shifts[is_new])
        room_quantiles, total_quantiles = model.activity_quantiles.transform(context)
        for name, values in (
            ("motion_evidence", _round_evidence(model.compute_candidate_evidence(context))),
            ("room_quantile", room_quantiles),
            ("total_quantile", total_quantiles),
        ):
            frames[name][is_new] = values[is_new]

    def _restart_filter(self, start: int, distribution: Array) -> None:
        """Filter the frames from index `start` on, with `distribution` before that frame."""
        table = self._table
        self._smoother = FixedLagSmoother(start, distribution)
        self._published = np.zeros((0, 2), np.uint8)
        if (model := self._trainer.model) and start < len(table):
            self._write_motion_scores(model, start)
            trellis = model.build_trellis(table.get_with_context(start, len(table)))
            self._filter(trellis, table.frames[start:], slice(None))
        self._restart_tracker()

    def _restart_tracker(self, *, final: bool = False) -> None:
        """Score the candidates of the smoother's window again."""
        self._tracker = CandidateTracker(self._adaptation, self._hyperparameters)
        if self._trainer.model:
            self._tracker.extend(self._table.frames, self._smoother.state.start, final=final)

    # Smoothing and segmentation

    def _update(self, model: OccupancyHmm, end: int, kind: UpdateKind) -> DetectorResult:
        """Smooth and segment the window that ends before frame index `end`."""
        hyperparameters = self._hyperparameters
        progress = self._progress
        smoother = self._smoother
        previous_start = smoother.state.start
        if kind is not UpdateKind.FIRST:
            smoother.discard_before(end - hyperparameters.smoothing_lag_frames)
        start = smoother.state.start
        posterior = smoother.smooth(end)
        context = self._table.get_with_context(start, end)
        frames = context[CONTEXT_FRAMES:]
        probabilities = self._segmenter.update(
            SegmenterInput(
                context,
                posterior,
                self._tracker.segment(start, end),
                self._tracker.get_presence(end - 1),
                model,
                kind,
            )
        )

        previous = self._published[start - previous_start :]
        levels = np.rint(np.array([probabilities, posterior.empty]).T * _PROBABILITY_LEVELS)
        self._published = levels.astype(np.uint8, order="C")
        (changed,) = (previous != self._published[: len(previous)]).ravel().nonzero()
        first_changed = changed[0] // 2 if len(changed) else len(previous)

        recent = probabilities[-hyperparameters.decision_delay_frames - 1 :].tolist()
        progress.last_update_frame = int(frames["number"][-1])
        progress.visit_pending = (
            self._segmenter.state.is_ongoing or max(recent) > hyperparameters.suspicion_threshold
        )
        progress.home_empty = bool(posterior.empty[-1] > hyperparameters.empty_threshold)
        visits = self._segmenter.state
        occupancy = Occupancy.EMPTY if progress.home_empty else Occupancy.ALONE
        return DetectorResult(
            int(frames["number"][0]) * FRAME_SECONDS,
            visits.candidates,
            visits.present,
            Occupancy.COMPANY if visits.present else occupancy,
            round(recent[-1], 3),
            _find_absences(frames, posterior.empty),
            _build_segments(frames[first_changed:], self._published[first_changed:]),
            self._questions,
        )

    # Queries, labels and deletion

    def get_frame_evidence(self, start: float, end: float) -> FrameEvidence | None:
        model = self._trainer.model
        if model is None or model.classifier is None:
            return None
        table = self._table
        first, last = table.frames["number"].searchsorted(np.array([start, end]) / FRAME_SECONDS)
        context = table.get_with_context(first, max(first, last))
        frames = context[CONTEXT_FRAMES:]
        device_evidence = self._devices.get_evidence(frames)
        return FrameEvidence(
            start_times=frames["number"] * float(FRAME_SECONDS),
            overlay_logits=model.compute_logits(context),
            weights=model.compute_window_weights(frames),
            device_log_ratios=device_evidence[:, 0],
            arrival_log_ratios=device_evidence[:, 1],
            evidence_scale=model.evidence_gain,
        )

    def compute_quality_metrics(self, seconds: float) -> QualityMetrics | None:
        return self._trainer.measure_quality(seconds)

    def set_labels(self, labels: Labels) -> None:
        self._trainer.labels = labels
        bounds = np.array([*labels.visitor, (0, 0), *labels.alone], float)
        self._labels_checksum = zlib.crc32(bounds.tobytes()) if len(bounds) > 1 else 0

    def erase_range(self, start: float, end: float) -> None:
        table = self._table
        progress = self._progress
        smoother = self._smoother
        window_length = len(table) - smoother.state.start
        overlaps_window = (
            table.find_index(end) >= smoother.state.start and start < progress.observed_until
        )
        table.erase_range(start, end)
        self._builder.erase_range(start, end)
        self._devices.erase_range(start, end)
        self._trainer.refit_after_deletion(start)
        progress.resident_return_time = 0
        progress.last_opening_time = 0
        self._questions = tuple(
            item for item in self._questions if item.end < start or item.start > end
        )
        self._adaptation = Adaptation()
        if overlaps_window:
            # The frames before the erased range are not revised again.
            self._segmenter.discard_before(end)
            self._restart_filter(table.find_index(end), INITIAL_DISTRIBUTION)
        else:
            self._restart_filter(max(0, len(table) - window_length), smoother.start_distribution)
        if self._trainer.model:
            self._adapt_weights(update_rate=True)

    def expire(self, now: float) -> None:
        """Delete the frames beyond `retention_days`. Training restarts if too few remain."""
        progress = self._progress
        cutoff = (now // DAY - self._hyperparameters.retention_days) * DAY
        if max(progress.last_opening_time, progress.resident_return_time) < now - 2 * DAY:
            progress.last_opening_time = 0
            progress.resident_return_time = 0
        self._questions = tuple(item for item in self._questions if item.start >= cutoff)
        if progress.interrupted and progress.observed_until < cutoff:
            progress.observed_until = 0
            progress.last_update_frame = 0
        if not (deleted_count := self._table.find_index(cutoff)):
            return
        self._delete_oldest_frames(deleted_count)
        remaining_seconds = len(self._table) * FRAME_SECONDS
        if remaining_seconds < self._hyperparameters.min_training_days * DAY:
            progress.observed_seconds = remaining_seconds
            self._trainer.set_state(TrainerState())
            self._adaptation = Adaptation()
        else:
            self._trainer.set_state(self._trainer.state)
        start = max(0, self._smoother.state.start - deleted_count)
        self._restart_filter(start, self._smoother.start_distribution)

    def _delete_oldest_frames(self, count: int) -> None:
        if count:
            self._devices.erase_range(
                0, int(self._table.frames["number"][count - 1]) * FRAME_SECONDS
            )
            self._table.delete(0, count)

    # Persistence

    def serialize(self) -> JsonObject:
        state = DetectorState(
            residents=self._layout.resident_count,
            progress=self._progress,
            frame_builder=self._builder.state,
            frame_table=self._table.get_state(),
            devices=self._devices.state,
            trainer=self._trainer.state,
            smoother=self._smoother.state,
            segmenter=self._segmenter.state,
            adaptation=self._adaptation,
            questions=self._questions,
        )
        return serialize_state(state)

    def restore(self, stored: JsonObject) -> None:
        if stored.get("residents") != self._layout.resident_count:
            raise IncompatibleModelError(
                f"No stored model of this method for resident_count={self._layout.resident_count}"
            )
        state = load_record(DetectorState, stored)
        self._progress = state.progress
        self._builder = FrameBuilder(self._layout, state.frame_builder)
        self._table.set_state(state.frame_table)
        self._devices.set_state(state.devices)
        self._trainer.set_state(state.trainer)
        self._segmenter.state = state.segmenter
        self._adaptation = state.adaptation
        self._questions = state.questions
        self._restart_filter(state.smoother.origin, np.array(state.smoother.initial_distribution))
        if self._trainer.model:
            self._smoother.discard_before(state.smoother.start)


def _round_evidence(values: Array) -> Array:
    return np.asarray(np.rint(values * _EVIDENCE_LEVELS) / _EVIDENCE_LEVELS)


def _find_absences(frames: Frames, empty: Array) -> tuple[Interval, ...]:
    """Return the absences that have ended. The first may have begun before `frames`."""
    return tuple(
        (get_transition_time(frames, start, last_opening=True), get_transition_time(frames, end))
        for start, end in find_runs((empty > 0.5) & frames["observed"])
        if end < len(frames) and end - start >= _MIN_ABSENCE_FRAMES
    )


def _build_segments(frames: Frames, levels: Array) -> tuple[ProbabilitySegment, ...]:
    """Run-length encode the quantized probabilities, shape (n_frames, 2), and the coverage."""
    if not len(frames):
        return ()
    numbers = frames["number"]
    # The last row is constant while the frames are consecutive.
    rows = np.array(
        [
            *levels.T,
            frames["room_coverage"],
            frames["door_coverage"],
            numbers - np.arange(len(frames)),
        ]
    )
    starts = [0, *((rows[:, 1:] != rows[:, :-1]).any(axis=0).nonzero()[0] + 1).tolist()]
    return tuple(
        ProbabilitySegment(
            (offset + start) * FRAME_SECONDS,
            (offset + end) * FRAME_SECONDS,
            visitor / _PROBABILITY_LEVELS,
            empty / _PROBABILITY_LEVELS,
            room_coverage / BYTE_SCALE,
            door_coverage / BYTE_SCALE,
        )
        for (start, end), (visitor, empty, room_coverage, door_coverage, offset) in zip(
            pairwise([*starts, len(frames)]), rows.T[starts].tolist(), strict=True
        )
    )
