"""Serialize the engine's records for events, actions and the card."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
import math
from typing import Any

from ..engine.engine import Engine
from ..engine.events import OutboxEvent
from ..engine.intervals import clip_intervals, merge_intervals
from ..engine.planned_visits.models import PlannedVisit
from ..engine.reporting.serializers import RecordSerializer, serialize_visit
from ..engine.units import Interval, JsonObject
from ..engine.visits.models import Visit
from ..engine.visits.reconciliation import DOOR_MARGIN
from ..localization import Translator
from ..permissions import ALL_PERMISSIONS, ReadPermissions
from .worker import iterate_cooperatively


@dataclass(frozen=True)
class ApiSerializer:
    """Serializes records without the data that its permissions exclude.

    Use it in the engine's thread.
    """

    engine: Engine
    translator: Translator
    permissions: ReadPermissions = ALL_PERMISSIONS
    user_names: Mapping[str, str | None] = field(default_factory=dict)
    """Display names by user id."""

    @cached_property
    def records(self) -> RecordSerializer:
        return RecordSerializer(
            self.engine.queries,
            self.engine.layout.time_zone,
            self.translator.catalog,
            self.user_names,
            include_absences=self.permissions.absences,
        )

    def with_user_names(self, user_names: Mapping[str, str | None]) -> ApiSerializer:
        return replace(self, user_names=user_names)

    def with_permissions(self, permissions: ReadPermissions) -> ApiSerializer:
        return replace(self, permissions=permissions)

    def serialize_visit(self, visit: Visit, now: float) -> JsonObject:
        """Return the public fields of `visit`, with translated reasons."""
        data = serialize_visit(
            visit,
            self.engine.queries,
            self.engine.layout.time_zone,
            now,
            include_device_names=self.permissions.device_names,
        )
        return data | {"reasons": self.translator.format_reasons(visit.reasons, self.permissions)}

    def serialize_planned_visit(self, planned_visit: PlannedVisit) -> JsonObject:
        return self.records.serialize_planned_visit(planned_visit)

    def serialize_event(self, event: OutboxEvent) -> JsonObject:
        """Return the data of `event`. The fields of an erased visit are all None."""
        if event.planned_visit is not None:
            return self.records.serialize_event(event, event.planned_visit)
        if event.visit is None:
            return dict.fromkeys(self.serialize_visit(Visit("", 0, 1), event.time)) | {
                "reasons": []
            }
        return self.serialize_visit(event.visit, event.time)

    def serialize_period(self, start: float, end: float, now: float) -> JsonObject:
        """Return the response of `get_visits` for the interval from `start` to `end`.

        A list is None if the permissions exclude it. `door_openings` has only the openings that
        belong to no visit or absence.
        """
        queries = self.engine.queries
        permissions = self.permissions
        format_time = self.records.format_time
        visits = queries.get_visits(start, end)
        absences = queries.get_absences(start, end)
        explained_intervals = merge_intervals(
            [(visit.start - DOOR_MARGIN, visit.end_or_inf + DOOR_MARGIN) for visit in visits]
            + [
                (time - DOOR_MARGIN, time + DOOR_MARGIN)
                for interval in absences
                for time in interval
            ]
        )
        planned_visits = (
            self.serialize_planned_visit(planned_visit)
            for planned_visit in iterate_cooperatively(queries.get_planned_visits(start, end))
            if planned_visit.is_decided
        )
        unexplained_openings = (
            t
            for t in queries.get_door_openings(start, end)
            if not clip_intervals(explained_intervals, t, t + 1)
        )
        rings = [
            {"time": format_time(time), "answered": answered}
            for time, answered in queries.get_rings_without_visit(start, end)
        ]
        return {
            "visits": [self.serialize_visit(visit, now) for visit in iterate_cooperatively(visits)],
            "planned_visits": list(planned_visits) if permissions.planned_visits else None,
            "outings": self._serialize_intervals(absences, now) if permissions.absences else None,
            "door_openings": list(map(format_time, unexplained_openings))
            if permissions.doors
            else None,
            "callers": rings if permissions.doorbells and permissions.doors else None,
            "open_questions": [
                {
                    "question_id": question.id,
                    "start": format_time(question.start),
                    "end": format_time(question.end),
                }
                for question in queries.get_open_questions(now)
                if question.start < end and start < question.end
            ],
            "gaps": self._serialize_intervals(
                queries.get_unmonitored_intervals(start, end, now), now
            ),
        }

    def _serialize_intervals(self, intervals: list[Interval], now: float) -> list[JsonObject]:
        format_time = self.records.format_time
        return [
            {"start": format_time(start), "end": format_time(min(end, now))}
            for start, end in iterate_cooperatively(intervals)
        ]


def overlaps_excluded_interval(engine: Engine, data: Mapping[str, Any]) -> bool:
    """Return whether a serialized visit or planned visit overlaps a paused or erased range."""
    values = (data.get(name) for name in ("start", "end", "planned_start", "planned_end"))
    times = [datetime.fromisoformat(value).timestamp() for value in values if value]
    if not times:
        return False
    return bool(
        engine.queries.get_excluded_intervals(min(times), max(times) if times[1:] else math.inf)
    )
