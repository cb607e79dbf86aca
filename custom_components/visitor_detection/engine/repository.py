"""The persistent state of a dwelling, and how processed frames and corrections update it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
import math

from .detectors.base import DetectorResult, Question
from .events import EventOutbox
from .intervals import clip_intervals, merge_intervals
from .planned_visits.index import PlannedVisitIndex
from .planned_visits.overrides import Override, OverrideIndex
from .presence.models import PresenceState
from .units import Interval, JsonObject
from .visits.corrections import (
    TIMEOUT_WITHOUT_DOOR,
    Correction,
    CorrectionType,
    find_reported_departure,
    get_report_timeout,
)
from .visits.coverage import MIN_ROOM_COVERAGE, Absences, Coverage, SensorStatus
from .visits.log import VisitLog
from .visits.models import DetectionIndex
from .visits.questions import QuestionRecord
from .visits.reconciliation import DetectionReconciler

_ALONE_PROBABILITY = 0.2
"""A visitor probability below this is evidence against a visit that the user reported."""


class VisitRepository:
    """The detections, the corrections, the visit log derived from both, and the event outbox."""

    def __init__(self) -> None:
        self.coverage = Coverage()
        self.detections = DetectionIndex()
        self.log = VisitLog(self.detections)
        self.absences = Absences()
        self.planned_visits = PlannedVisitIndex()
        self.overrides = OverrideIndex()
        self.outbox = EventOutbox()
        self.presence = PresenceState()
        self.questions: dict[str, QuestionRecord] = {}
        self.pending_erasure_start: float | None = None
        """When an ongoing visit was erased. The rest of it is erased once it has ended."""
        self.last_correction_serial = 0
        self.revision = 0
        """The number of calls of `mark_changed`."""
        self.erasure_count = 0
        self.labels_changed = True
        self.unknown_records: dict[str, JsonObject] = {}
        """By table name, the records that only a later release can read."""
        self._is_tracking_changes = False
        self._last_level: tuple[float, float] | None = None

    def mark_changed(self, *intervals: Interval) -> None:
        """Record a change that must be saved, and review the planned visits in `intervals`."""
        self.revision += 1
        for interval in intervals:
            self.planned_visits.mark_dirty(*interval)

    def generate_correction_id(self) -> str:
        """Return an unused correction id."""
        self.last_correction_serial += 1
        return f"c{self.last_correction_serial}"

    @contextmanager
    def track_changes(
        self, interval: Interval, now: float, is_live: bool = False
    ) -> Iterator[None]:
        """Compare the visits in `interval` before and after the block, and queue the events.

        `is_live` marks a change by the running detector. In nested blocks, only the outermost
        compares.
        """
        if self._is_tracking_changes:
            yield
            return
        log = self.log
        start, end = interval
        if ongoing := self.detections.ongoing:
            start = min(start, ongoing.candidate.start)
        before = log.get_visits(start, end)
        self._is_tracking_changes = True
        try:
            yield
        finally:
            self._is_tracking_changes = False
        log.refresh(start)
        if (after := log.get_visits(start, end)) != before:
            for visit in {*before} ^ {*after}:
                self.mark_changed((visit.start, min(visit.end_or_inf, now)))
            self.labels_changed |= any(visit.id in log.overrides for visit in before + after)
            self.outbox.publish_changes(before, after, now, is_live)

    def apply_correction(self, correction: Correction, now: float) -> None:
        """Apply a new correction, or replace one with its undone version."""
        was_ongoing = self.log.ongoing is not None
        with self.track_changes(self.log.get_affected_interval(correction), now):
            self._pin_detections(correction, now)
            self.log.apply_correction(correction)
        self.outbox.publish_start(self.log.ongoing, now, allow_repeat=not was_ongoing)
        self.mark_changed()
        self.labels_changed = True

    def apply_override(self, override: Override) -> None:
        """Apply a new override of a planned visit, or replace one with its undone version."""
        self.overrides.put(override)
        self.mark_changed()
        if plan := self.planned_visits.by_id.get(override.call_id):
            self.mark_changed((plan.window_start, plan.window_end))
        if override.visit_id and (visit := self.log.find_visit(override.visit_id)):
            self.mark_changed((visit.start, visit.end_or_inf))
            # The detector must not remove a visit that an override refers to.
            detection = self.detections.get_for_visit(visit.id)
            if detection and not (detection.is_ongoing or override.undone):
                self.detections.pin(detection, override.created.time)

    def _pin_detections(self, correction: Correction, now: float) -> None:
        """Pin the detections that `correction` affects.

        The detector trains on corrections, and would otherwise drop what an undo must restore.
        """
        detections = self.detections
        if correction.undone:
            return
        if correction.kind in (CorrectionType.ADD, CorrectionType.RETIME, CorrectionType.ALONE):
            for covered in detections.get_overlapping(correction.start or 0, correction.end or now):
                if not covered.is_ongoing:
                    detections.pin(covered, now)
        reference = correction.detection_ref
        if reference and (referenced := detections.by_id.get(reference.detection_id)):
            detections.pin(referenced, now)

    def record_coverage(
        self, interval: Interval, status: SensorStatus, is_training: bool, has_doors: bool
    ) -> None:
        """Record the coverage of `interval`, in which the sensors had `status`."""
        start, end = interval
        coverage = self.coverage
        if coverage.processed_until < start:
            self.record_gap(start)
        rooms = status.room_coverage if status.observed and not status.ignored else 0.0
        doors = status.door_coverage if has_doors and status.observed else 0.0
        if (rooms, doors) != self._last_level:
            self._last_level = (rooms, doors)
            coverage.record_level(start, rooms, doors)
        if is_training or rooms < MIN_ROOM_COVERAGE or self.pending_erasure_start is not None:
            coverage.extend_gap(end)
        coverage.processed_until = end

    def record_gap(self, end: float) -> None:
        """Record the time up to `end` as a gap without any data."""
        if self.coverage.processed_until:
            self._last_level = (0.0, 0.0)
            self.coverage.record_level(self.coverage.processed_until, 0.0, 0.0)
        self.coverage.extend_gap(end)

    def reconcile_detections(
        self, result: DetectorResult, openings: Sequence[float], door_monitored: bool, is_live: bool
    ) -> None:
        """Update the detections from `result`, and end the reported visits that are over."""
        now = self.coverage.processed_until
        reports = list(self.log.open_reports.values())
        starts = [result.revisable_from, *(candidate.start for candidate in result.candidates[:1])]
        starts += [report.created.time for report in reports]
        is_monitored = not self.coverage.get_gaps(now - 1, now)
        seems_alone = is_monitored and (result.probability or 0) < _ALONE_PROBABILITY
        with self.track_changes((min(starts), math.inf), now, is_live):
            self.create_reconciler(openings).reconcile(result)
            for report in reports:
                report_time = report.created.time
                if departure_time := find_reported_departure(
                    report_time, openings, self.detections, now
                ):
                    self._end_report(report, departure_time)
                elif now - report_time >= get_report_timeout(report, door_monitored, seems_alone):
                    self._end_report(report, now)

    def create_reconciler(self, openings: Sequence[float]) -> DetectionReconciler:
        """Return a reconciler for the detections, given the sorted door opening times."""
        return DetectionReconciler(self.detections, self.coverage, openings, self.log.denial_times)

    def reconcile_absences(self, result: DetectorResult) -> None:
        """Update the absences from `result`."""
        detected = list(result.absences)
        since = self.presence.absence.since
        if detected and since is not None and since < result.revisable_from:
            # The absence is longer than the detector's window, which cuts off its start.
            detected[0] = (since, detected[0][1])
        invalid = self.coverage.get_invalid_intervals(detected[0][0], math.inf) if detected else []
        self.absences.revise(
            result.revisable_from, self.detections.finalized_until, detected, invalid
        )

    def add_questions(self, questions: Sequence[Question]) -> None:
        """Store `questions`, except those that overlap a stored question or invalid time."""
        for start, end, asked_at in questions:
            is_duplicate = any(
                stored.start < end and start < stored.end for stored in self.questions.values()
            )
            if not (is_duplicate or self.coverage.get_invalid_intervals(start, end)):
                record = QuestionRecord(float(start), float(end), float(asked_at))
                self.questions[record.id] = record
                self.mark_changed()

    def erase_questions(self, start: float, end: float) -> None:
        """Delete the questions that overlap `start` to `end`."""
        self.questions = {
            key: question
            for key, question in self.questions.items()
            if question.end <= start or end <= question.start
        }

    def is_consistent_with(self, result: DetectorResult) -> bool:
        """Return whether `result` has a candidate that ends with each revisable detection."""
        finalized_until = max(result.revisable_from, self.detections.finalized_until)
        return all(
            any(
                candidate.start < detection.candidate.end_or_inf
                and math.isclose(candidate.end_or_inf, detection.candidate.end_or_inf, abs_tol=1)
                for candidate in result.candidates
            )
            for detection in self.detections.get_overlapping(finalized_until, math.inf)
            if detection.is_ongoing or not detection.pinned
        )

    def finalize(self) -> None:
        """Finalize the visits and the absences of all processed time."""
        self.detections.finalize(self.coverage.processed_until)

    def finalize_monitored(self) -> None:
        """Finalize all processed time, except a trailing gap that a new model may still fill."""
        detections = self.detections
        time = self.coverage.monitored_until
        if detections.get_overlapping(time, math.inf):
            time = self.coverage.processed_until
        detections.finalize(time)

    def end_ongoing_visit(self, time: float, now: float) -> None:
        """End the ongoing visit at `time`, where the data ends.

        A visit that was reported after `time` ends by its timeout instead.
        """
        if not (self.detections.ongoing or self.log.open_reports):
            return
        with self.track_changes((time - 1, math.inf), now):
            self.detections.close_ongoing(time)
            for report in list(self.log.open_reports.values()):
                if (report_time := report.created.time) <= time:
                    self._end_report(report, time)
                elif now - report_time >= TIMEOUT_WITHOUT_DOOR:
                    self._end_report(report, report_time + TIMEOUT_WITHOUT_DOOR)

    def pause(self, now: float) -> None:
        """Start a pause, which ends the ongoing visit."""
        if self.coverage.paused_since is None:
            self.coverage.paused_since = now
            self.end_ongoing_visit(now, now)
            self.presence.interrupt_absence()
            self.presence.release_guest(now)
            self.mark_changed()

    def resume(self, now: float) -> None:
        """End the pause."""
        self.coverage.resume(now)
        self.mark_changed()

    def invalidate_range(self, start: float, end: float) -> None:
        """Turn `start` to `end` into a gap, because its data proved to be false or missing."""
        coverage = self.coverage
        if start < end and clip_intervals(coverage.invalidated_intervals, start, end) != [
            (start, end)
        ]:
            coverage.invalidated_intervals = merge_intervals(
                [*coverage.invalidated_intervals, (start, end)]
            )
            coverage.mark_unmonitored(start, end)
            self.absences.erase_range(start, end)
            self.erase_questions(start, end)
            self.mark_coverage_changed((start, end))

    def mark_coverage_changed(self, *intervals: Interval) -> None:
        """Call `mark_changed` for a change of past coverage, which may include the last level."""
        self._last_level = None
        self.mark_changed(*intervals)

    def handle_clock_rollback(self, now: float) -> None:
        """Discard the coverage and the absences after `now`, to which the clock was set back."""
        self.coverage.handle_clock_rollback(now)
        self.absences.erase_range(now, math.inf)
        self.presence.erase_range(0, math.inf, now)
        self.erase_questions(now, math.inf)
        self.planned_visits.handle_clock_rollback(now)
        self.detections.finalized_until = now
        self.pending_erasure_start = None
        self.mark_coverage_changed()

    def _end_report(self, report: Correction, time: float) -> None:
        self.log.report_end_times[report.id] = time
        del self.log.open_reports[report.id]
