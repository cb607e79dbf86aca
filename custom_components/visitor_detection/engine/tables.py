"""Converts the visit repository to and from the JSON tables in which it is stored."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
import math
from typing import Any

from .events import OutboxEvent, PublishedState
from .planned_visits.models import PlannedVisit
from .planned_visits.overrides import Override
from .presence.models import PresenceState
from .repository import VisitRepository
from .serialization import UnknownEnumValueError, load_record, serialize_record
from .units import Interval, JsonObject
from .visits.corrections import (
    Correction,
)
from .visits.models import Detection
from .visits.questions import QuestionRecord

Tables = dict[str, JsonObject]
"""Serialized records by table name and key."""


@dataclass(frozen=True)
class _State:
    """The `state` table. No field has a default, so each write replaces every loaded value."""

    start_time: float
    processed_until: float
    paused_since: float | None
    pending_erasure_start: float | None
    finalized_until: float
    visit_serial: int
    correction_serial: int
    event_serial: int
    calendars_read_until: dict[str, float]
    calendars_configured_since: dict[str, float]


def serialize_repository(repository: VisitRepository) -> Tables:
    """Return the repository as JSON tables."""
    coverage = repository.coverage
    detections = repository.detections
    log = repository.log
    outbox = repository.outbox
    tables: Tables = {
        "state": serialize_record(_get_state(repository)),
        "detections": {record.id: record.serialized for record in detections.items},
        "withdrawn": {key: record.serialized for key, record in detections.withdrawn.items()},
        "corrections": {key: record.serialized for key, record in log.corrections.items()},
        "report_end_times": {key: {"end": end} for key, end in log.report_end_times.items()},
        "published": {key: record.serialized for key, record in outbox.published.items()},
        "outbox": {str(record.id): record.serialized for record in outbox.pending},
        "planned_visits": {
            record.id: record.serialized for record in repository.planned_visits.all
        },
        "overrides": {key: record.serialized for key, record in repository.overrides.all.items()},
        "questions": {key: record.serialized for key, record in repository.questions.items()},
        "erased_planned_visits": _serialize_intervals(repository.planned_visits.erased_intervals),
        "absences": _serialize_intervals(repository.absences.intervals),
        "presence": {"state": serialize_record(repository.presence)},
        "gaps": _serialize_intervals(coverage.gaps),
        "excluded_intervals": _serialize_intervals(coverage.excluded_intervals),
        "invalidated_intervals": _serialize_intervals(coverage.invalidated_intervals),
        "coverage_levels": {
            f"{start:.3f}": {"start": start, "rooms": rooms, "doors": doors}
            for start, rooms, doors in coverage.level_changes
        },
    }
    return tables | {
        name: unknown | tables.get(name, {}) for name, unknown in repository.unknown_records.items()
    }


def _serialize_intervals(intervals: list[Interval]) -> JsonObject:
    """Return `intervals` as a table keyed by start time."""
    return {f"{start:.3f}": {"start": start, "end": end} for start, end in intervals}


def load_repository(tables: Tables) -> VisitRepository:
    """Create a repository from JSON `tables`."""
    repository = VisitRepository()
    coverage = repository.coverage
    outbox = repository.outbox
    remaining = dict(tables)

    def load_table[T](name: str, load: Callable[[Any], T]) -> dict[str, T]:
        records = {}
        for key, data in remaining.pop(name, {}).items():
            try:
                records[key] = load(data)
            except UnknownEnumValueError:
                repository.unknown_records.setdefault(name, {})[key] = data
        return records

    def load_intervals(name: str) -> list[Interval]:
        return sorted(load_table(name, _load_interval).values())

    _set_state(repository, load_record(_State, remaining.pop("state")))
    coverage.gaps = load_intervals("gaps")
    coverage.excluded_intervals = load_intervals("excluded_intervals")
    coverage.invalidated_intervals = load_intervals("invalidated_intervals")
    coverage.level_changes = sorted(load_table("coverage_levels", _load_level).values())
    repository.absences.intervals = load_intervals("absences")
    repository.planned_visits.erased_intervals = load_intervals("erased_planned_visits")
    for planned_visit in load_table("planned_visits", PlannedVisit.load).values():
        repository.planned_visits.put(planned_visit)
    for override in _sort_by_serial(load_table("overrides", Override.load)):
        repository.overrides.put(override)
    presence = load_table("presence", partial(load_record, PresenceState))
    repository.presence = presence.get("state", repository.presence)
    repository.questions = load_table("questions", QuestionRecord.load)
    outbox.published = load_table("published", PublishedState.load)
    outbox.pending = sorted(
        load_table("outbox", OutboxEvent.load).values(), key=lambda event: event.id
    )
    for detection in load_table("detections", Detection.load).values():
        repository.detections.put(detection)
    repository.detections.withdrawn = load_table("withdrawn", Detection.load)
    repository.log.report_end_times = load_table(
        "report_end_times", lambda data: float(data["end"])
    )
    for correction in _sort_by_serial(load_table("corrections", Correction.load)):
        repository.log.apply_correction(correction)
    repository.log.refresh(-math.inf)
    repository.unknown_records |= {name: dict(table) for name, table in remaining.items()}
    return repository


def _get_state(repository: VisitRepository) -> _State:
    return _State(
        start_time=repository.coverage.start_time,
        processed_until=repository.coverage.processed_until,
        paused_since=repository.coverage.paused_since,
        pending_erasure_start=repository.pending_erasure_start,
        finalized_until=repository.detections.finalized_until,
        visit_serial=repository.detections.last_serial,
        correction_serial=repository.last_correction_serial,
        event_serial=repository.outbox.last_serial,
        calendars_read_until=repository.planned_visits.read_until,
        calendars_configured_since=repository.planned_visits.configured_since,
    )


def _set_state(repository: VisitRepository, state: _State) -> None:
    repository.coverage.start_time = state.start_time
    repository.coverage.processed_until = state.processed_until
    repository.coverage.paused_since = state.paused_since
    repository.pending_erasure_start = state.pending_erasure_start
    repository.detections.finalized_until = state.finalized_until
    repository.detections.last_serial = state.visit_serial
    repository.last_correction_serial = state.correction_serial
    repository.outbox.last_serial = state.event_serial
    repository.planned_visits.read_until = state.calendars_read_until
    repository.planned_visits.configured_since = state.calendars_configured_since


def _load_interval(data: JsonObject) -> Interval:
    return float(data["start"]), float(data["end"])


def _load_level(data: JsonObject) -> tuple[float, float, float]:
    return float(data["start"]), float(data["rooms"]), float(data["doors"])


def _sort_by_serial[T](records: dict[str, T]) -> list[T]:
    """Return the values of `records`, which are keyed by correction id, in creation order."""
    return [records[key] for key in sorted(records, key=lambda key: int(key[1:]))]
