"""Runs batches of frames through preprocessing and the detector, and updates the visit log."""

from bisect import bisect_left
from dataclasses import replace
from itertools import groupby
import math
from operator import itemgetter
from typing import Protocol

from .config import Layout
from .detectors import DetectionSettings, create_detector
from .detectors.base import (
    Detector,
    DetectorResult,
    DetectorUpdate,
    Occupancy,
    Question,
    TrainingStatus,
)
from .detectors.baselines.hourly_measures import HourlyAggregator
from .erasure import ErasedRange, erase_range, has_erased_visit_ended
from .preprocessing.bursts import LOOKAHEAD
from .preprocessing.frames import Change, FrameBatch
from .preprocessing.preprocessor import Preprocessor
from .presence.entries import EntryDetector
from .presence.models import PresenceEvent
from .presence.tracker import PresenceTracker
from .repository import VisitRepository
from .serialization import load_record, serialize_record
from .units import DAY, MINUTE, JsonObject
from .visits.coverage import MIN_ROOM_COVERAGE, SensorStatus
from .visits.probabilities import ProbabilityHistory
from .visits.timeline import RETENTION_DAYS, Timeline

_LONG_OUTAGE_MINUTES = DAY // MINUTE
"""After this many unobserved minutes, ongoing visits end and idle frames may be skipped."""
_FOLLOW_UP_INTERVAL = 5 * MINUTE
_get_time = itemgetter(0)


class PipelineObserver(Protocol):
    """Receives callbacks during a batch, to record what a live user would have seen."""

    def on_log_updated(self) -> None:
        """Handle a time at which the status or the visit log may have changed."""

    def on_hour(self, time: int) -> None:
        """Handle the start of an hour, while the source faults are those of `time`."""


class Pipeline:
    """Holds the model state. Unlike the visit log, it can be rebuilt from the sensor history.

    Live use and replay take the same path, and the output does not depend on the batch size.
    """

    def __init__(
        self, layout: Layout, settings: DetectionSettings, repository: VisitRepository, start: float
    ) -> None:
        self.layout = layout
        self.settings = settings
        self.repository = repository
        self.label_source = repository
        """The repository whose corrections are the detector's labels."""
        self.pending_changes: list[Change] = []
        """The changes that have not been processed yet."""
        self.timeline = Timeline(layout)
        self.probabilities = ProbabilityHistory()
        self.presence_tracker = PresenceTracker(repository.presence, repository.log, self.timeline)
        self._batch_entries: list[PresenceEvent] = []
        """The entry events of the current batch."""
        self.observer: PipelineObserver | None = None
        self._source_ranks = {key: rank for rank, key in enumerate(layout.sources)}
        self._previous_training_status: TrainingStatus | None = None
        self._stored_questions: tuple[Question, ...] = ()
        self.reset_model(start)

    def reset_model(self, start: float) -> None:
        """Discard the model and start training at `start`. The timeline and probabilities stay."""
        self.time = int(start // MINUTE) * MINUTE
        """The start of the next frame."""
        self.training_start: float = self.time
        self.pending_changes.clear()
        self.preprocessor = Preprocessor(self.layout)
        self.hours = HourlyAggregator(self.layout)
        self.entries = EntryDetector(self.layout)
        self.unobserved_minutes = 0
        self.ignored = False
        self.has_low_coverage = False
        self._is_skipping = False
        self.reset_detector()

    def reset_detector(self) -> None:
        """Replace the detector with an untrained one."""
        self.detector: Detector = create_detector(self.settings, self.layout, self.hours)
        self.result = DetectorResult(self.time, (), present=False)
        self.is_training = True
        self.update_labels()

    def update_labels(self) -> None:
        """Pass the current labels to the detector."""
        since = self.time - RETENTION_DAYS * DAY
        self.detector.set_labels(
            self.label_source.planned_visits.add_labels(self.label_source.log.labels, since)
        )
        self.repository.labels_changed = False

    @property
    def training_status(self) -> TrainingStatus | None:
        """The detector's training status at `time`, which lags the detector within a batch."""
        return self._previous_training_status or self.detector.training_status

    def process_until(self, now: float, live: bool) -> None:
        """Process every frame that ended at least `LOOKAHEAD` seconds before `now`.

        If `live` is False, only visits that already have a start event emit events.
        """
        limit = int((now - LOOKAHEAD) // MINUTE) * MINUTE
        pending = self.pending_changes
        self._sort_pending()
        first = 0
        try:
            while (start := self.time) < limit:
                if self.repository.labels_changed:
                    self.update_labels()
                next_change = pending[first][0] if first < len(pending) else math.inf
                self._is_skipping = next_change >= start + MINUTE and self._can_skip()
                if self._is_skipping:
                    self._skip_to(int(min(limit, next_change) // MINUTE) * MINUTE)
                else:
                    end, excluded = self._plan_batch(limit)
                    last = bisect_left(pending, end + LOOKAHEAD, first, key=_get_time)
                    try:
                        self._process_batch(pending[first:last], end, excluded, live)
                    except Exception:
                        # A batch that fails is not retried. It becomes a gap in the log.
                        self.time = end
                        raise
                    finally:
                        self._previous_training_status = None
                        first = bisect_left(pending, self.time, first, key=_get_time)
                if self.time // DAY != start // DAY:
                    self._expire()
        finally:
            del pending[:first]

    def _sort_pending(self) -> None:
        """Sort by time. Simultaneous changes take the layout's order, however they arrived."""
        pending = self.pending_changes
        if len(set(map(_get_time, pending))) < len(pending):
            ranks = self._source_ranks
            pending.sort(key=lambda change: ranks.get(change[1], 0))
        pending.sort(key=_get_time)

    def _can_skip(self) -> bool:
        """Return whether no data can return before the next change.

        Skipping starts only at midnight UTC, so that it does not depend on the batch size.
        """
        if self.unobserved_minutes <= _LONG_OUTAGE_MINUTES:
            return False
        coverage = self.repository.coverage
        is_paused = coverage.paused_since is not None and coverage.paused_since < self.time
        return (self._is_skipping or self.time % DAY == 0) and (
            is_paused or not coverage.is_excluded(self.time - MINUTE, self.time + DAY)
        )

    def _skip_to(self, time: int) -> None:
        """Advance to `time` without producing frames."""
        self.time = time
        if time > self.repository.coverage.processed_until:
            self.repository.record_gap(time)
            self._end_visits_in_outage()

    def _end_visits_in_outage(self) -> None:
        self.repository.end_ongoing_visit(self.repository.coverage.monitored_until, self.time)
        self.repository.finalize()

    def _plan_batch(self, limit: int) -> tuple[int, bool]:
        """Return the end of the next batch, and whether a pause or an erasure excludes it."""
        repository = self.repository
        start = self.time
        end = min(limit, (start // DAY + 1) * DAY)
        ongoing = repository.log.ongoing
        if (
            repository.log.open_reports
            or repository.pending_erasure_start is not None
            or (ongoing is not None and ongoing.id in repository.log.overrides)
        ):
            # The end of such a visit changes the labels or erases data for the next frame.
            end = start + MINUTE
        is_excluded = repository.coverage.is_excluded
        if not is_excluded(start, end):
            return end, False
        excluded = is_excluded(start, start + MINUTE)
        starts = range(start, end, MINUTE)
        return next((t for t in starts if is_excluded(t, t + MINUTE) != excluded), end), excluded

    def _process_batch(self, changes: list[Change], end: int, excluded: bool, live: bool) -> None:
        """Process the frames up to `end`, or up to one that reveals missing data."""
        on_hour = self.observer.on_hour if self.observer else None
        batch = self.preprocessor.transform(changes, self.time, end, excluded, on_hour)
        self._previous_training_status = self.detector.training_status
        self.hours.add_batch(batch)
        self.timeline.add_batch(batch)
        self._batch_entries = self.entries.transform(batch)
        updates = {update.time: update for update in self.detector.transform(batch)}
        is_training = self._previous_training_status is not None
        runs = _find_status_runs(batch)
        status = runs[batch.start]
        for stop in self._list_stops(batch, runs, updates):
            status = runs.get(self.time, status)
            while self.time < stop:
                start = self.time
                self.time = self.time + MINUTE if self._needs_every_frame() else stop
                update = updates.get(self.time)
                if update is not None and update.is_training != is_training:
                    is_training = update.is_training
                    self._previous_training_status = None
                self._process_interval(start, status, update and update.result, is_training, live)
                if self.time == batch.end:
                    self._previous_training_status = None
                    if batch.missing_since is not None:
                        self._invalidate_since(batch.missing_since)
                if self.observer is not None:
                    self.observer.on_log_updated()

    def _list_stops(
        self, batch: FrameBatch, runs: dict[int, SensorStatus], updates: dict[int, DetectorUpdate]
    ) -> list[int]:
        """Return the times that divide `batch` into intervals which the log treats as uniform.

        A frame with a new status is an interval of its own, and each update ends one.
        """
        stops = {batch.end, int(self.repository.coverage.processed_until), *runs, *updates}
        stops.update(start + MINUTE for start in runs)
        was_training = self._previous_training_status is not None
        for update in updates.values():
            if update.is_training != was_training:
                stops.add(update.time - MINUTE)
            was_training = update.is_training
        if self.unobserved_minutes:
            stops.add(batch.start + (_LONG_OUTAGE_MINUTES + 1 - self.unobserved_minutes) * MINUTE)
        return sorted(stop for stop in stops if batch.start < stop <= batch.end)

    def _needs_every_frame(self) -> bool:
        """Return whether the passing of time alone can change the ongoing detection."""
        return self._has_open_visit() and not self._is_steady(self.result)

    def _has_open_visit(self) -> bool:
        candidates = self.result.candidates
        is_open = bool(candidates) and candidates[-1].end is None
        return is_open or self.repository.detections.ongoing is not None

    def _is_steady(self, previous: DetectorResult) -> bool:
        """Return whether the ongoing detection matches both the current and `previous` result."""
        detection = self.repository.detections.ongoing
        result = self.result
        return (
            detection is not None
            and detection.merge_until is None
            and result.present == previous.present == (detection.provisional_end is None)
            and result.candidates[-1:] == (detection.candidate,)
        )

    def _process_interval(
        self,
        start: int,
        status: SensorStatus,
        result: DetectorResult | None,
        is_training: bool,
        live: bool,
    ) -> None:
        """Process the uniform frames from `start` to `time`. `result` is the last one's."""
        repository = self.repository
        minutes = (self.time - start) // MINUTE
        self.unobserved_minutes = 0 if status.observed else self.unobserved_minutes + minutes
        self.ignored = status.ignored
        self.has_low_coverage = status.room_coverage < MIN_ROOM_COVERAGE
        finished_training = self.is_training and not is_training
        self.is_training = is_training
        if is_training:
            result = DetectorResult(self.time, (), present=False)
        previous = self.result
        self.result = result or previous
        if result and result.segments:
            self._store_probabilities(result)
        if self.time > repository.coverage.processed_until:
            repository.record_coverage(
                (start, self.time), status, is_training, bool(self.layout.doors)
            )
            if self.unobserved_minutes > _LONG_OUTAGE_MINUTES:
                self._end_visits_in_outage()
            if repository.pending_erasure_start is not None:
                openings = self.timeline.openings
                if has_erased_visit_ended(
                    repository.pending_erasure_start, self.result, openings, self.time
                ):
                    self.finish_erasure(self.time)
            else:
                self._update_log(start, status, previous, finished_training, live)
                self._update_presence(start, status, result, live)
        elif self.time == repository.coverage.processed_until and not repository.is_consistent_with(
            self.result
        ):
            # The model has caught up with a log that is ahead of it, and they disagree.
            repository.finalize()

    def _store_probabilities(self, result: DetectorResult) -> None:
        """Store the result's segments, except for finalized and invalid time."""
        segments = result.segments
        finalized_until = min(self.repository.detections.finalized_until, self.time - MINUTE)
        if segments[0].start < finalized_until:
            segments = tuple(s._replace(start=max(s.start, finalized_until)) for s in segments)
        self.probabilities.set_segments(segments)
        for interval in self.repository.coverage.get_invalid_intervals(
            segments[0].start, segments[-1].end
        ):
            self.probabilities.erase_range(*interval)

    def _update_log(
        self,
        start: int,
        status: SensorStatus,
        previous: DetectorResult,
        finished_training: bool,
        live: bool,
    ) -> None:
        """Reconcile the log from `start` with the current result, and emit events if `live`."""
        repository = self.repository
        result = self.result
        if live:
            self._emit_visit_updates(start, self.time - MINUTE)
        if finished_training:
            self._mark_training_period_monitored()
        if result.questions != self._stored_questions:
            self._stored_questions = result.questions
            repository.add_questions(result.questions)
        if result.absences != previous.absences and not self.is_training:
            repository.reconcile_absences(result)
        if (
            finished_training
            or result.candidates != previous.candidates
            or repository.log.open_reports
            or (self._has_open_visit() and not self._is_steady(previous))
        ):
            # The timeline already holds the rest of the batch, which is still in the future.
            openings = self.timeline.get_openings(-math.inf, self.time)
            repository.reconcile_detections(
                result, openings, status.door_monitored, live and not finished_training
            )
        if live:
            repository.outbox.publish_start(repository.log.ongoing, self.time)
            self._emit_visit_updates(self.time - MINUTE, self.time)

    def _update_presence(
        self, start: int, status: SensorStatus, result: DetectorResult | None, live: bool
    ) -> None:
        """Queue the presence events from `start` to `time`. `result` is the last frame's.

        If `live` is False, a departure waits for the first live frame, and an entry is dropped.
        """
        state = self.repository.presence
        tracker = self.presence_tracker
        is_monitored = status.observed and not (self.ignored or self.has_low_coverage)
        if not is_monitored:
            tracker.postpone_absence(self.time)
        elif live:
            tracker.confirm_absence(start + MINUTE, self.time - MINUTE)
        if result is not None:
            if result.occupancy is None:
                state.interrupt_absence()
            elif self.repository.log.ongoing:
                tracker.update_occupancy(Occupancy.COMPANY, self.time)
            elif is_monitored or result.occupancy is not Occupancy.EMPTY:
                tracker.update_occupancy(result.occupancy, self.time)
        if live and not self.is_training:
            tracker.confirm_absence(self.time, self.time)
            state.pending += [
                entry for entry in self._batch_entries if start < entry.time <= self.time
            ]
        if not self.hold_guest(self.time) and state.guest.visit_id is not None:
            tracker.check_guest_departure(self.time, status.door_monitored)

    def hold_guest(self, now: float) -> bool:
        """Return whether a published visit keeps guest mode on at `now`, and record it if so."""
        held_id = self.repository.presence.guest.visit_id
        ongoing = self.repository.log.ongoing
        visit_id = ongoing.id if ongoing else held_id
        if visit_id is None or not (
            self.repository.outbox.awaits_end_event(visit_id) or (ongoing and held_id)
        ):
            return False
        self.presence_tracker.hold_guest(visit_id, now)
        return True

    def _emit_visit_updates(self, start: int, end: int) -> None:
        """Emit the events for revised visit times that become due in (start, end]."""
        repository = self.repository
        first = (start // _FOLLOW_UP_INTERVAL + 1) * _FOLLOW_UP_INTERVAL
        for time in range(first, end + 1, _FOLLOW_UP_INTERVAL):
            repository.outbox.publish_updates(repository.log.get_visits, time)

    def _mark_training_period_monitored(self) -> None:
        """Remove the gap for the training period, which the first result covers in retrospect."""
        coverage = self.repository.coverage
        start = max(self.result.revisable_from, self.repository.detections.finalized_until)
        levels = coverage.get_levels(start, self.time)
        low_coverage = [level[:2] for level in levels if level.rooms < MIN_ROOM_COVERAGE]
        coverage.fill_gaps(
            start, self.time, self.timeline.get_gaps(start, self.time) + low_coverage
        )
        self.repository.mark_changed((start, self.time))

    def _invalidate_since(self, start: float) -> None:
        """Treat the time from `start` to now as missing data."""
        self.repository.end_ongoing_visit(start, self.time)
        self.repository.invalidate_range(start, self.time)
        for store in (self.hours, self.timeline, self.probabilities):
            store.erase_range(math.ceil(start / MINUTE) * MINUTE, self.time)

    def _expire(self) -> None:
        """Erase the activity that is older than the retention period, by the clock."""
        cutoff = (self.time // DAY - RETENTION_DAYS) * DAY
        self.timeline.erase_range(0, cutoff)
        for store in (self.preprocessor, self.hours, self.probabilities):
            store.expire(cutoff)
        self.detector.expire(self.time)
        self.entries.state.erase_range(0, cutoff, cutoff)
        if self._is_skipping and self.result.revisable_from < cutoff:
            self.result = DetectorResult(cutoff, (), present=False)

    def erase_range(
        self, start: float, end: float, now: float, *, keep_confirmed: bool = False
    ) -> ErasedRange:
        """Erase an interval from the log and the model. Return it, widened to whole visits."""
        erased = erase_range(self.repository, start, end, now, keep_confirmed=keep_confirmed)
        start = erased.start
        end = erased.end
        if start >= end:
            return erased
        for store in (
            self.preprocessor,
            self.hours,
            self.timeline,
            self.probabilities,
            self.detector,
        ):
            store.erase_range(start, end)
        self.entries.state.erase_range(start, end, start)
        self.repository.presence.erase_range(start, end, now)
        self.pending_changes[:] = [
            (max(start, self.time) if start <= time <= end else time, key, reading)
            for time, key, reading in self.pending_changes
        ]
        if end > self.result.revisable_from:
            self.repository.finalize()
        result = self.result
        candidates = tuple(c for c in result.candidates if c.start >= end or c.end_or_inf <= start)
        self.result = replace(
            result,
            candidates=candidates,
            present=result.present and candidates[-1:] == result.candidates[-1:],
            absences=tuple(
                absence for absence in result.absences if absence[0] >= end or absence[1] <= start
            ),
            questions=(),
        )
        self.update_labels()
        return erased

    def finish_erasure(self, now: float) -> None:
        """Erase the remainder of a visit whose erasure was requested while it was ongoing."""
        if (start := self.repository.pending_erasure_start) is not None:
            self.repository.pending_erasure_start = None
            self.erase_range(start, now, now, keep_confirmed=True)

    def serialize(self) -> JsonObject:
        """Serialize the model state."""
        return {
            "time": self.time,
            "training_start": self.training_start,
            "pending_changes": [list(change) for change in self.pending_changes],
            "unobserved_minutes": self.unobserved_minutes,
            "is_skipping": self._is_skipping,
            "ignored": self.ignored,
            "has_low_coverage": self.has_low_coverage,
            "result": serialize_record(replace(self.result, segments=(), questions=())),
            "is_training": self.is_training,
            "preprocessor": self.preprocessor.serialize(),
            "hours": self.hours.serialize(),
            "entries": self.entries.state.serialize(),
            "timeline": self.timeline.serialize(),
            "probabilities": self.probabilities.serialize(),
            "detector": self.detector.serialize(),
        }

    def restore(self, stored: JsonObject) -> None:
        """Restore everything but the detector and its result."""
        self.time = int(stored["time"])
        self.training_start = float(stored["training_start"])
        self.pending_changes[:] = [
            (float(time), key, reading) for time, key, reading in stored["pending_changes"]
        ]
        self.unobserved_minutes = int(stored["unobserved_minutes"])
        self._is_skipping = stored["is_skipping"]
        self.ignored = stored["ignored"]
        self.has_low_coverage = stored["has_low_coverage"]
        self.preprocessor.restore(stored["preprocessor"])
        self.hours.restore(stored["hours"])
        self.entries.state.restore(stored.get("entries", {}))
        self.timeline.restore(stored["timeline"])
        self.probabilities.restore(stored["probabilities"])

    def restore_detector(self, stored: JsonObject) -> None:
        """Restore the detector and its result. Raises IncompatibleModelError."""
        self.detector.restore(stored["detector"])
        self.result = load_record(DetectorResult, stored["result"])
        self.is_training = stored["is_training"]
        self.update_labels()


def _find_status_runs(batch: FrameBatch) -> dict[int, SensorStatus]:
    """Return the status of each run of frames with an equal one, by its start time."""
    columns = (batch.frames[name].tolist() for name in SensorStatus._fields)
    runs = {}
    start = batch.start
    for values, run in groupby(zip(*columns, strict=True)):
        runs[start] = SensorStatus(*values)
        start += len(list(run)) * MINUTE
    return runs
