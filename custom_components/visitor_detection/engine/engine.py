"""The facade of the engine, which turns state changes and corrections into visits and events."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum
import math
from operator import attrgetter

from .backfill import Backfill, BackfillReason
from .config import Layout
from .detectors import DetectionSettings
from .detectors.base import Detector, IncompatibleModelError, Occupancy, TrainingStatus
from .editor import VisitEditor
from .erasure import ErasedRange
from .events import OutboxEvent
from .intervals import merge_intervals
from .outcome_tracker import OutcomeTracker
from .pipeline import Pipeline, PipelineObserver
from .planned_visits.calendar_sync import CalendarSnapshot, sync_calendar
from .preprocessing.bursts import LOOKAHEAD
from .preprocessing.faults import Fault, FaultKind
from .preprocessing.frames import Change, Reading
from .presence.models import PresenceEvent
from .queries import VisitQueries
from .repository import VisitRepository
from .tables import Tables, load_repository, serialize_repository
from .units import MINUTE, Interval, JsonObject
from .visits.corrections import AuditInfo, CorrectionError
from .visits.models import VisitSource

__all__ = ["DetectionSettings", "Engine", "EngineStatus"]


class EngineStatus(StrEnum):
    """Whether the engine can detect visits, and if not, why."""

    TRAINING = "learning"
    MONITORING = "watching"
    NO_DATA = "no_data"
    IGNORING = "ignoring"
    PAUSED = "paused"
    EXTRA_RESIDENTS = "crowded"


class Engine:
    """Detects the visits of one dwelling.

    Call `process_changes`, then read the properties and `queries`, and deliver `pending_events`.
    The log and the model state are serialized separately, because only the model can be rebuilt.
    """

    def __init__(
        self, layout: Layout, settings: DetectionSettings, start: float, log: Tables | None = None
    ) -> None:
        self.layout = layout
        self.settings = settings
        self._repository = load_repository(log) if log else VisitRepository()
        self._pipeline = Pipeline(layout, settings, self._repository, start)
        self.queries = VisitQueries(self._repository, self._pipeline)
        self._outcome_tracker = OutcomeTracker(self._pipeline)
        self.received_until = start
        """Every state change up to this time has been received."""
        self._backfill_reason: BackfillReason | None = BackfillReason.NO_MODEL
        self._backfill: Backfill | None = None

    @property
    def next_frame_time(self) -> int:
        """Return the start of the next minute to process."""
        return self._pipeline.time

    @property
    def detector(self) -> Detector:
        """Return the current detector, which a model reset replaces."""
        return self._pipeline.detector

    @property
    def revision(self) -> int:
        """Return a counter that increases with every change of the log, except elapsed time."""
        return self._repository.revision + self._repository.planned_visits.revision

    @property
    def erasure_count(self) -> int:
        """Return a counter that increases with every erasure, which must then reach the disk."""
        return self._repository.erasure_count

    @property
    def paused_since(self) -> float | None:
        """Return the start of the current pause, or None."""
        return self._repository.coverage.paused_since

    @property
    def status(self) -> EngineStatus:
        """Return the current status."""
        pipeline = self._pipeline
        if self._repository.coverage.paused_since is not None:
            return EngineStatus.PAUSED
        if pipeline.unobserved_minutes:
            return EngineStatus.NO_DATA
        if pipeline.ignored:
            return EngineStatus.IGNORING
        if pipeline.has_low_coverage:
            return EngineStatus.NO_DATA
        if not pipeline.is_training:
            return EngineStatus.MONITORING
        return EngineStatus.EXTRA_RESIDENTS if self._has_extra_residents else EngineStatus.TRAINING

    @property
    def _has_extra_residents(self) -> bool:
        status = self._pipeline.training_status
        return status is not None and status.needs == "residents"

    @property
    def training_status(self) -> TrainingStatus | None:
        """Return what the detector needs to finish training, or None if it has finished."""
        return self._pipeline.detector.training_status

    @property
    def visitor_present(self) -> bool | None:
        """Return whether a visitor is present, or None if that is unknown."""
        if self._repository.log.ongoing is None:
            return False if self._is_monitoring else None
        pipeline = self._pipeline
        can_detect = not (pipeline.unobserved_minutes or pipeline.is_training)
        return True if can_detect or self._has_confirmed_visitor else None

    @property
    def occupancy(self) -> Occupancy | None:
        """Return who is in the home, or None if that is unknown."""
        if (present := self.visitor_present) is not False:
            return Occupancy.COMPANY if present else None
        if self._repository.presence.absence.since is not None:
            return Occupancy.EMPTY
        occupancy = self._pipeline.result.occupancy
        return Occupancy.ALONE if occupancy is Occupancy.COMPANY else occupancy

    @property
    def empty_since(self) -> float | None:
        """Return when the home became empty, or None unless it is known to be empty."""
        since = self._repository.presence.absence.since
        return since if self.occupancy is Occupancy.EMPTY else None

    @property
    def is_absence_published(self) -> bool:
        """Return whether a departure was published, and no return since."""
        return self._repository.presence.absence.is_published

    @property
    def probability(self) -> float | None:
        """Return the probability that a visitor is present, or None if that is unknown."""
        if self._has_confirmed_visitor:
            return 1.0
        result = self._pipeline.result
        # The detector's probability does not apply to a visit that is continued across a gap.
        if not self._is_monitoring or (self.visitor_present and not result.present):
            return None
        is_overruled = result.present and not self.visitor_present
        return 0.0 if is_overruled and result.probability else result.probability

    @property
    def _is_monitoring(self) -> bool:
        pipeline = self._pipeline
        lacks_data = pipeline.unobserved_minutes or pipeline.ignored or pipeline.has_low_coverage
        is_suspended = self.paused_since or self._repository.pending_erasure_start
        return not (lacks_data or is_suspended or pipeline.is_training)

    @property
    def _has_confirmed_visitor(self) -> bool:
        visit = self._repository.log.ongoing
        return visit is not None and visit.source is not VisitSource.DETECTED

    def get_faults(self, now: float) -> list[Fault]:
        """Return the faults that are active at `now`."""
        crowded = [Fault(FaultKind.CROWDED, None, now)] if self._has_extra_residents else []
        return self._pipeline.preprocessor.get_faults(now) + crowded

    def set_observer(self, observer: PipelineObserver) -> None:
        """Register callbacks for the intermediate states within each call of `process_changes`."""
        self._pipeline.observer = observer

    def process_changes(self, changes: Iterable[Change], now: float, live: bool = True) -> None:
        """Process `changes` and every minute that ended at least `LOOKAHEAD` seconds before `now`.

        If `live` is False, visits that have no start event yet emit no events.
        """
        pipeline = self._pipeline
        pipeline.pending_changes += changes
        self.received_until = now
        pipeline.process_until(now, live)

    def get_next_deadline(self) -> float:
        """Return when the next review of a planned visit is due, or infinity."""
        return self._outcome_tracker.get_next_deadline() if self._has_plans else math.inf

    def get_presence_deadline(self) -> float:
        """Return when a presence event can next be due without a door event, or infinity."""
        if self._pipeline.entries.is_armed:
            return self.next_frame_time + MINUTE + LOOKAHEAD
        return (self._repository.presence.absence.confirmation_time or math.inf) + LOOKAHEAD

    @property
    def _has_plans(self) -> bool:
        return bool(
            self._repository.planned_visits.all or self._repository.planned_visits.read_until
        )

    def sync_live_states(self, states: Mapping[str, Reading], now: float) -> None:
        """Switch from recorded history to the live `states`.

        A state that differs from the last recorded one changed at an unknown time. It is preceded
        by a missing reading, so that it does not count as an onset.
        """
        pipeline = self._pipeline
        self.process_changes((), now, live=False)
        last_states = pipeline.preprocessor.readings
        last_states |= {key: state for _, key, state in pipeline.pending_changes}
        for key, state in states.items():
            if state != last_states[key]:
                pipeline.pending_changes += [(now, key, None), (now, key, state)]

    @property
    def needs_backfill(self) -> bool:
        """Return whether the history up to `received_until` must be passed to `process_history`."""
        return self._backfill_reason is not None

    def process_history(self, changes: list[Change], until: float) -> None:
        """Pass the next batch of history, which is complete up to `until`, to the backfill."""
        if self._backfill is None and self._backfill_reason is not None:
            start = min((time for time, _, state in changes if state is not None), default=None)
            if start is not None:
                self._backfill = Backfill(self._pipeline, self._backfill_reason, start)
        if self._backfill is not None:
            self._backfill.process_changes(changes, until)

    def finish_backfill(self) -> None:
        """Merge the result of the backfill into the model and the log."""
        if self._backfill_reason is not None:
            self._repository.finalize_monitored()
        if self._backfill is not None:
            self._backfill.finish(self.received_until)
        self._backfill_reason = None
        self._backfill = None

    def reset_backfill(self) -> None:
        """Discard a partial backfill, so that `process_history` starts from the beginning."""
        if self._backfill_reason is not None:
            self._repository.finalize_monitored()
        self._backfill = None

    def relearn(self, now: float, use_history: bool) -> None:
        """Discard the model. With `use_history`, a backfill evaluates monitored time again."""
        self._reset_model(now, BackfillReason.RELEARN if use_history else None)

    def _reset_model(self, now: float, backfill_reason: BackfillReason | None) -> None:
        self._pipeline.reset_model(now)
        self.received_until = now
        self._backfill = None
        self._backfill_reason = backfill_reason
        self._repository.finalize()

    def check_clock(self, now: float) -> None:
        """If the clock was set back to `now`, invalidate and exclude the minutes around `now`."""
        if now < self.next_frame_time - MINUTE:
            self._repository.planned_visits.handle_clock_rollback(now)
            minute = now // MINUTE * MINUTE
            start = minute - MINUTE
            end = min(minute + 3 * MINUTE, self.queries.processed_until)
            if start < end:
                self._repository.invalidate_range(start, end)
                # The recorder has two sets of changes for this time, which resemble two people.
                self.exclude_intervals([(start, end)])

    def handle_clock_rollback(self, now: float) -> None:
        """Reset the model and discard the coverage after `now`, because the clock was far ahead."""
        pipeline = self._pipeline
        earlier_hours = [hour for hour in pipeline.hours.history if hour.start < now]
        self._reset_model(now, BackfillReason.NO_MODEL)
        pipeline.hours.history = earlier_hours
        pipeline.timeline.handle_clock_rollback(self.next_frame_time)
        pipeline.probabilities.erase_range(self.next_frame_time, math.inf)
        self._repository.handle_clock_rollback(self.next_frame_time)

    @contextmanager
    def open_editor(self, audit: AuditInfo) -> Iterator[VisitEditor]:
        """Yield an editor. On exit, pass the new labels to the detector and update the outcomes."""
        pipeline = self._pipeline
        repository = self._repository
        guest_visit_id = repository.presence.guest.visit_id or ""
        guest_visit = repository.log.find_visit(guest_visit_id)
        try:
            with self._outcome_tracker.track_corrections(audit.time):
                yield VisitEditor(repository, pipeline.timeline.openings, audit)
        finally:
            # A new visit or a denial shows that a visit with a pending erasure is over.
            if ongoing := repository.log.ongoing:
                pipeline.finish_erasure(min(audit.time, ongoing.start))
            elif repository.log.denial_times[-1:] == [audit.time]:
                pipeline.finish_erasure(audit.time)
            pipeline.update_labels()
            is_corrected = repository.log.find_visit(guest_visit_id) != guest_visit
            if not pipeline.hold_guest(audit.time) and is_corrected:
                repository.presence.release_guest(audit.time)

    def pause(self, now: float) -> None:
        """Stop monitoring, and end the ongoing visit."""
        self._repository.pause(now)

    def resume(self, now: float) -> None:
        """Resume monitoring."""
        self._repository.resume(now)

    def exclude_intervals(self, intervals: list[Interval]) -> None:
        """Exclude `intervals` from detection and training, permanently."""
        coverage = self._repository.coverage
        coverage.excluded_intervals = merge_intervals(coverage.excluded_intervals + intervals)

    def erase_range(self, start: float, end: float, now: float) -> ErasedRange:
        """Erase `start` to `end` from the log and the model. Raises CorrectionError."""
        if start >= now and not any(
            visit.start >= start for visit in self.queries.get_visits(start, end)
        ):
            raise CorrectionError("in_the_future")
        erased = self._pipeline.erase_range(start, end, now)
        if self._backfill is not None:
            self._backfill.pipeline.erase_range(erased.start, erased.end, now)
        return erased

    def set_calendars(self, sources: Iterable[str], now: float) -> None:
        """Set the calendars from which planned visits are read."""
        self._repository.planned_visits.set_sources(sources, now)

    def update_outcomes(self, now: float) -> set[str]:
        """Emit the outcomes that changed, and return the calendars with a planned visit due."""
        if not self._has_plans:
            return set()
        self._outcome_tracker.review(now)
        return self._outcome_tracker.get_due_sources()

    def sync_calendar(self, source: str, listing: CalendarSnapshot | None, now: float) -> None:
        """Apply the `listing` of a calendar, if it responded, and decide its due planned visits."""
        if listing is not None:
            sync_calendar(
                self._repository.planned_visits,
                source,
                listing,
                now,
                self._repository.coverage.start_time,
            )
            self._pipeline.update_labels()
        self._outcome_tracker.review(now)
        self._outcome_tracker.decide(source, now)

    def mark_calendars_unchanged(self, read_at: Mapping[str, float]) -> None:
        """Record, by calendar, the times at which it was read and found unchanged."""
        for source, time in read_at.items():
            self._repository.planned_visits.record_reading(source, time)

    @property
    def pending_events(self) -> list[OutboxEvent]:
        """Return the events that have not been delivered. They are stored with the log."""
        return list(self._repository.outbox.pending)

    def mark_delivered(self, events: list[OutboxEvent]) -> None:
        """Remove `events` from the outbox."""
        delivered_ids = {event.id for event in events}
        outbox = self._repository.outbox
        outbox.pending = [event for event in outbox.pending if event.id not in delivered_ids]

    @property
    def pending_presence_events(self) -> list[PresenceEvent]:
        """Return the presence events that have not been delivered, in order of time."""
        return sorted(self._repository.presence.pending, key=attrgetter("time", "event_type"))

    def mark_presence_delivered(self, events: list[PresenceEvent]) -> None:
        """Remove `events` from the pending presence events."""
        presence = self._repository.presence
        presence.pending = [event for event in presence.pending if event not in events]

    def serialize_log(self) -> Tables:
        """Return the log as JSON tables."""
        return serialize_repository(self._repository)

    def serialize_model(self) -> JsonObject:
        """Return the model state, with the configuration that it belongs to, as a JSON object."""
        return {
            "received_until": self.received_until,
            "backfill_reason": self._backfill_reason,
            "method": self.settings.method,
            "sensitivity": self.settings.sensitivity,
            "context": self._get_context(),
            "layout": self._serialize_layout(),
            **self._pipeline.serialize(),
        }

    def load_model(self, stored: JsonObject) -> None:
        """Load the model state, and request a backfill if it does not fit the configuration.

        If the detector would now evaluate the past differently, the log is finalized first.
        """
        self._pipeline.restore(stored)
        self.received_until = float(stored["received_until"])
        stored_reason = stored["backfill_reason"]
        pending_reason = BackfillReason(stored_reason) if stored_reason else None
        new_reason = self._load_detector(stored)
        self._backfill_reason = _combine_reasons(pending_reason, new_reason)
        if (
            new_reason is not None
            or stored["sensitivity"] != self.settings.sensitivity
            or stored.get("context") != self._get_context()
        ):
            self._repository.finalize_monitored()

    def _load_detector(self, stored: JsonObject) -> BackfillReason | None:
        """Load the detector's state if it is usable, and return why a backfill is needed."""
        if stored["method"] != self.settings.method:
            return BackfillReason.NO_MODEL
        layout = self._serialize_layout()
        # Only stored keys are compared, because storage format 1 has the sources without rooms.
        layout_changed = any(value != layout[key] for key, value in stored["layout"].items())
        try:
            self._pipeline.restore_detector(stored)
        except IncompatibleModelError:
            self._pipeline.reset_detector()
            return BackfillReason.NO_MODEL if layout_changed else BackfillReason.DETECTOR_OUTDATED
        return BackfillReason.LAYOUT_CHANGED if layout_changed else None

    def _get_context(self) -> JsonObject:
        """Return the other settings that affect detection but need no backfill."""
        return {
            "time_zone": str(self.layout.time_zone),
            "residents_confirmed": self.settings.residents_confirmed,
        }

    def _serialize_layout(self) -> JsonObject:
        layout = self.layout
        return {
            "sources": list(layout.sources),
            "rooms": [layout.rooms[room].code for room in layout.sensor_room_indexes],
            "doors": list(layout.doors),
            "residents": layout.resident_count,
        }


def _combine_reasons(
    pending: BackfillReason | None, new: BackfillReason | None
) -> BackfillReason | None:
    """Return the reason for one backfill that does the work of both `pending` and `new`."""
    if pending is None or new is None or pending is new:
        return pending or new
    return BackfillReason.RELEARN if pending is BackfillReason.RELEARN else BackfillReason.NO_MODEL
