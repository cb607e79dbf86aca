"""Reprocesses the sensor history in a second pipeline, and merges the result into the first.

Only `relearn` changes time that was already monitored. Any other backfill retrains the model and
fills coverage gaps.
"""

from enum import StrEnum
import math

from .intervals import clip_intervals, complement_intervals, subtract_interval
from .pipeline import Pipeline
from .preprocessing.bursts import LOOKAHEAD
from .preprocessing.frames import Change
from .repository import VisitRepository
from .units import DAY, HOUR, Interval
from .visits.reconciliation import MAX_BRIDGED_GAP


class BackfillReason(StrEnum):
    """Why the history is reprocessed."""

    NO_MODEL = "no_model"
    """There is no model. One is trained, and gaps are filled."""
    LAYOUT_CHANGED = "layout_changed"
    """Gaps are filled. The current model is kept if it was trained on a longer history."""
    DETECTOR_OUTDATED = "detector_outdated"
    """Only the detector is retrained."""
    RELEARN = "relearn"
    """The user asked for it. The model is replaced, and monitored time is evaluated again."""


class Backfill:
    """One backfill. It changes nothing before `finish`, so it can be discarded at any time."""

    def __init__(self, running: Pipeline, reason: BackfillReason, start: float) -> None:
        self._running = running
        self._reason = reason
        coverage = running.repository.coverage
        scratch = VisitRepository()
        scratch.coverage.excluded_intervals = list(coverage.excluded_intervals)
        scratch.coverage.paused_since = (
            running.repository.pending_erasure_start or coverage.paused_since
        )
        self.pipeline = Pipeline(running.layout, running.settings, scratch, start)
        self.pipeline.hours.history = [
            hour for hour in running.hours.history if hour.start + HOUR <= start
        ]
        self.pipeline.label_source = running.repository
        self.pipeline.update_labels()

    def process_changes(self, changes: list[Change], until: float) -> None:
        """Process the next batch of history, which is complete up to `until`."""
        self.pipeline.pending_changes += changes
        self.pipeline.process_until(until, live=False)

    def finish(self, until: float) -> None:
        """Process the history up to `until`, and merge the result into the running pipeline."""
        running = self._running
        retrained = self.pipeline
        if self._reason is BackfillReason.DETECTOR_OUTDATED:
            retrained.process_until(running.time + LOOKAHEAD, live=False)
            running.restore_detector(retrained.serialize())
            self._merge_probabilities()
            return
        retrained.process_until(until, live=False)
        self._merge_log()
        self._merge_probabilities()
        if self._reason is not BackfillReason.RELEARN:
            # Where both timelines have data, the stored one takes precedence.
            retrained.timeline.merge_from(running.timeline, has_doors=True)
        running.timeline.merge_from(retrained.timeline, bool(running.layout.doors))
        if self._reason is not BackfillReason.LAYOUT_CHANGED or self._is_retrained_model_better():
            self._replace_model()
        # A model that is still training evaluates the time after the watermark when it is ready.
        if not running.is_training:
            running.repository.finalize()

    def _is_retrained_model_better(self) -> bool:
        """Prefer a model that has finished training, and else one with as much history."""
        running = self._running
        if running.is_training != self.pipeline.is_training:
            return running.is_training
        return running.training_start > self.pipeline.training_start - DAY

    def _merge_probabilities(self) -> None:
        """Merge the probability histories. Stored values take precedence, except in `relearn`."""
        history = self._running.probabilities
        segments = self.pipeline.probabilities.get_segments(0, math.inf)
        if self._reason is not BackfillReason.RELEARN:
            segments += history.get_segments(0, math.inf)
        history.set_segments(segments)

    def _merge_log(self) -> None:
        """Merge the visits, the coverage and the absences into the running repository."""
        repository = self._running.repository
        coverage = repository.coverage
        reprocessed = self.pipeline.repository.coverage
        start = self.pipeline.training_start
        end = reprocessed.processed_until
        if end <= start:
            return
        found = self.pipeline.repository.detections.items
        if end < coverage.processed_until and found and found[-1].is_ongoing:
            found = found[:-1]
        self._skip_to(end)
        is_relearn = self._reason is BackfillReason.RELEARN
        if is_relearn:
            writable = [(start, end)]
        else:
            gaps = coverage.get_gaps(start, end)
            writable = [
                part
                for gap in gaps
                for part in complement_intervals(gap, coverage.invalidated_intervals)
            ]
        coverage.start_time = min(coverage.start_time, reprocessed.start_time)
        for interval in writable:
            self._merge_coverage(interval)
        with repository.track_changes((start, math.inf), end):
            reconciler = repository.create_reconciler(self.pipeline.timeline.openings)
            if is_relearn:
                reconciler.replace_range(found, reprocessed, repository.outbox.published)
            else:
                reconciler.add_missed(found, complement_intervals((start, end), writable))
        repository.mark_coverage_changed(*writable)

    def _skip_to(self, end: float) -> None:
        """Extend the log to `end` with a gap. A long gap ends the detection that is ongoing."""
        repository = self._running.repository
        gap_start = repository.coverage.processed_until
        if end - gap_start > MAX_BRIDGED_GAP:
            spanning = self.pipeline.repository.detections.get_overlapping(gap_start, gap_start + 1)
            visit_end = spanning[0].candidate.end if spanning else gap_start
            if visit_end is not None:
                repository.end_ongoing_visit(visit_end, end)
        if gap_start < end:
            repository.record_gap(end)

    def _merge_coverage(self, interval: Interval) -> None:
        """Copy the coverage and the absences in `interval` to the running repository."""
        repository = self._running.repository
        coverage = repository.coverage
        scratch = self.pipeline.repository
        gaps = scratch.coverage.get_gaps(*interval)
        for monitored in complement_intervals(interval, gaps):
            coverage.invalidated_intervals = subtract_interval(
                coverage.invalidated_intervals, *monitored
            )
            coverage.set_levels(*monitored, scratch.coverage.get_levels(*monitored))
            repository.absences.replace_range(
                *monitored, scratch.absences.get_overlapping(*monitored)
            )
        coverage.fill_gaps(*interval, gaps)
        for invalidated in clip_intervals(scratch.coverage.invalidated_intervals, *interval):
            repository.invalidate_range(*invalidated)

    def _replace_model(self) -> None:
        """Move the retrained model and its processing state into the running pipeline."""
        running = self._running
        retrained = self.pipeline
        hours = {hour.start: hour for hour in running.hours.history + retrained.hours.history}
        retrained.hours.history = [hours[start] for start in sorted(hours)]
        running.time = retrained.time
        running.training_start = retrained.training_start
        running.pending_changes[:] = retrained.pending_changes
        running.preprocessor = retrained.preprocessor
        running.hours = retrained.hours
        running.entries = retrained.entries
        running.detector = retrained.detector
        running.result = retrained.result
        running.is_training = retrained.is_training
        running.unobserved_minutes = retrained.unobserved_minutes
        running.ignored = retrained.ignored
        running.has_low_coverage = retrained.has_low_coverage
        running.update_labels()
