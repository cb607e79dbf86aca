"""Convert visits, planned visits and corrections to the dictionaries of the public API."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, tzinfo
from typing import overload

from ..events import OutboxEvent, PlannedVisitEventType
from ..intervals import sum_durations
from ..planned_visits.models import (
    NO_EVIDENCE,
    Outcome,
    PlannedVisit,
    Progress,
    UncertaintyReason,
    count_displayed_minutes,
)
from ..planned_visits.overrides import Override
from ..queries import VisitQueries
from ..units import JsonObject
from ..visits.corrections import AuditInfo, Correction
from ..visits.models import Visit
from .catalog import MessageCatalog
from .messages import explain_outcome, explain_overdue, format_headline


@overload
def format_timestamp(timestamp: float, time_zone: tzinfo, timespec: str = ...) -> str: ...
@overload
def format_timestamp(timestamp: None, time_zone: tzinfo, timespec: str = ...) -> None: ...
def format_timestamp(
    timestamp: float | None, time_zone: tzinfo, timespec: str = "seconds"
) -> str | None:
    """Return the Unix `timestamp` as ISO 8601 text in `time_zone`, or None for None."""
    if timestamp is None:
        return None
    return datetime.fromtimestamp(timestamp, time_zone).isoformat(timespec=timespec)


def get_visit_name(visit: Visit, *, include_device_names: bool) -> str:
    """Return the name that a user gave `visit`, else the name from a phone, a tag or a lock."""
    return visit.name or (visit.recognized_name if include_device_names else "")


def serialize_visit(
    visit: Visit,
    queries: VisitQueries,
    time_zone: tzinfo,
    now: float,
    *,
    include_device_names: bool = True,
) -> JsonObject:
    """Return the public fields of `visit`, except `reasons`, which the caller translates.

    The `duration` of an ongoing visit is counted up to `now`, in seconds.
    """
    planned_visit = queries.get_matched_planned_visit(visit)
    name = get_visit_name(visit, include_device_names=include_device_names)
    handover = planned_visit.other_company_since if planned_visit else None
    return {
        "visit_id": visit.id,
        "start": format_timestamp(visit.start, time_zone),
        "end": format_timestamp(visit.end, time_zone),
        "duration": max(0, int(visit.end or now) - int(visit.start)),
        "door_confirmed": visit.door_confirmed,
        "confidence": None if visit.confidence is None else round(visit.confidence, 2),
        "overnight": visit.is_overnight(time_zone, now),
        "visitors_at_least": 2 if visit.multiple_visitors else 1,
        "source": visit.source.value,
        "planned": planned_visit is not None,
        "call_id": planned_visit.id if planned_visit else None,
        **({"name": name} if name else {}),
        **({"may_be_late_call": True} if queries.is_late_match_candidate(visit) else {}),
        **({"other_company_since": format_timestamp(handover, time_zone)} if handover else {}),
        **({"note": visit.note} if visit.note else {}),
        **({"withdrawn": True} if visit.withdrawn else {}),
    }


@dataclass(frozen=True)
class RecordSerializer:
    """Serializes planned visits, their events and corrections."""

    queries: VisitQueries
    time_zone: tzinfo
    catalog: MessageCatalog
    user_names: Mapping[str, str | None] = field(default_factory=dict)
    """Display names by user id."""
    include_absences: bool = True
    """Whether to include `last_opening` and `nobody_home`, which show the resident's movements."""

    def format_time(self, timestamp: float | None) -> str | None:
        return format_timestamp(timestamp, self.time_zone)

    def serialize_planned_visit(self, planned_visit: PlannedVisit) -> JsonObject:
        """Return the public fields of `planned_visit` with its current outcome and a message."""
        data = self._serialize_fields(planned_visit)
        return data | {
            "message": ": ".join(
                (format_headline(self.catalog, data), explain_outcome(self.catalog, data))
            )
        }

    def serialize_event(self, event: OutboxEvent, published_state: PlannedVisit) -> JsonObject:
        """Return the data of `event`, whose planned visit was in `published_state`.

        The data reflects the time at which the event was queued, even if it is delivered after a
        restart.
        """
        catalog = self.catalog
        result = published_state.result
        outcome = result.outcome
        if visit := self.queries.get_visit(result.candidate_visit_id or ""):
            # An arrival is described by the visit that may become the late match.
            arrival = replace(
                result, visit_ids=(visit.id,), ongoing_since=visit.start, is_late_match=True
            )
            if event.event_type is PlannedVisitEventType.ARRIVED:
                published_state = replace(published_state, result=arrival)
        data = self._serialize_fields(published_state)
        is_overdue = event.event_type is PlannedVisitEventType.OVERDUE
        is_door_current = (is_overdue or isinstance(event.event_type, Outcome)) and not (
            self.queries.get_door_openings(published_state.window_start, event.time)
        )
        explain = explain_overdue if is_overdue else explain_outcome
        text = explain(catalog, data, is_door_current=is_door_current)
        if event.event_type is PlannedVisitEventType.CHANGED:
            previous_outcome = event.previous_outcome
            first_outcome = published_state.delivery.first_outcome
            data["first_outcome"] = first_outcome and first_outcome.value
            data["after_arrival"] = published_state.delivery.progress is Progress.ARRIVED
            data["previous_outcome"] = previous_outcome and previous_outcome.value
            if (
                previous_outcome not in (None, outcome, Outcome.PENDING)
                and not data["previous_answer"]
            ):
                text += " " + catalog.translate(
                    "before", outcome=catalog.translate(f"outcome_{previous_outcome}")
                )
        include_date = not data["planned_start"].startswith(
            (self.format_time(event.time) or "")[:10]
        )
        return data | {"message": f"{format_headline(catalog, data, include_date)}: {text}"}

    def serialize_change(self, change: Correction | Override) -> JsonObject:
        """Return the public fields of a correction or an override, with its audit data."""

        def serialize_audit_info(audit_info: AuditInfo) -> JsonObject:
            return {
                "time": self.format_time(audit_info.time),
                "origin": audit_info.origin.value,
                "user_id": audit_info.user_id,
                "user": self.user_names.get(audit_info.user_id or ""),
            }

        return {
            "correction_id": change.id,
            "kind": change.kind.value,
            "visit_id": change.visit_id,
            "call_id": change.call_id if isinstance(change, Override) else None,
            "start": self.format_time(change.start),
            "end": self.format_time(change.end),
            "name": change.name if isinstance(change, Correction) else None,
            "note": change.note,
            **serialize_audit_info(change.created),
            "undone": change.undone and serialize_audit_info(change.undone),
        }

    def _serialize_fields(self, planned_visit: PlannedVisit) -> JsonObject:
        result = planned_visit.result
        delivery = planned_visit.delivery
        planned_interval = (planned_visit.start, planned_visit.end)
        data = {
            "call_id": planned_visit.id,
            "outcome": result.outcome.value,
            "reason": result.reason and result.reason.value,
            "summary": planned_visit.summary,
            "planned_start": self.format_time(planned_visit.start),
            "planned_end": self.format_time(planned_visit.end),
            "all_day": planned_visit.all_day,
            "planned_minutes": None
            if planned_visit.all_day
            else count_displayed_minutes(planned_interval),
            **self._serialize_match(planned_visit),
            **self._serialize_evidence(planned_visit),
            "by_hand": result.by_hand,
            **self._serialize_override(planned_visit),
            "overdue": delivery.was_overdue,
            "announced": None if delivery.silent else self.format_time(delivery.first_outcome_time),
        }
        if delivery.first_outcome not in (None, result.outcome) and not delivery.silent:
            data["first_outcome"] = str(delivery.first_outcome)
        return data

    def _serialize_match(self, planned_visit: PlannedVisit) -> JsonObject:
        """Return the fields that describe the visit times that count for `planned_visit`."""
        result = planned_visit.result
        start, end = result.times
        visits = self.queries.get_matched_visits(planned_visit)
        intervals = result.get_intervals(self.queries.processed_until)
        return {
            "visit_id": next(iter(result.visit_ids), None),
            "start": self.format_time(start),
            "end": self.format_time(end),
            "visit_end": self.format_time(visits[-1].end if visits and result.stayed_on else end),
            "minutes": count_displayed_minutes(*intervals) if intervals else None,
            "duration": round(sum_durations(intervals)) if intervals else None,
            "minutes_late": None if start is None else planned_visit.get_minutes_late(start),
            "door_between": list(map(self.format_time, result.door_between)),
            "offered": result.is_late_match,
            "stayed_on": result.stayed_on,
            "entered": result.entered,
            "by_door": result.by_door,
            "estimated": result.estimated,
            "other_visit_id": result.other_visit_id,
        }

    def _serialize_evidence(self, planned_visit: PlannedVisit) -> JsonObject:
        """Return what the sensors showed around `planned_visit`."""
        result = planned_visit.result
        evidence = planned_visit.evidence or NO_EVIDENCE
        door_stay = None
        is_weak = result.reason is UncertaintyReason.WEAK_EVIDENCE and not result.visit_ids
        if is_weak and (interval := evidence.door_interval):
            door_stay = {
                "start": self.format_time(interval[0]),
                "end": self.format_time(interval[1]),
                "minutes": count_displayed_minutes(interval),
            }
        # A late match lies outside the window that the evidence covers.
        has_late_opening = result.is_late_match and any(
            visit.door_confirmed for visit in self.queries.get_matched_visits(planned_visit)
        )
        has_probability = planned_visit.is_decided and result.outcome is not Outcome.NO_DATA
        door_times = (time for time in evidence.door_times if time < planned_visit.window_end)
        return {
            "probability": evidence.probability if has_probability else None,
            "door_stay": door_stay,
            "door_opened": has_late_opening or evidence.door_opened,
            "door_times": list(map(self.format_time, door_times)),
            "last_opening": self.format_time(
                evidence.last_opening if self.include_absences else None
            ),
            "nobody_home": self.include_absences and evidence.nobody_home,
        }

    def _serialize_override(self, planned_visit: PlannedVisit) -> JsonObject:
        """Return the fields of the latest active override, and the kind that it replaced."""
        active_overrides = [
            override
            for override in self.queries.get_overrides(planned_visit.id)
            if not override.undone
        ]
        if not active_overrides:
            keys = ("answer", "answered_by", "note", "correction_id", "previous_answer")
            return dict.fromkeys(keys)
        *earlier_overrides, latest = active_overrides
        replaced_kinds = [
            previous.kind.value
            for previous in earlier_overrides[-1:]
            if previous.kind is not latest.kind
        ]
        return {
            "answer": latest.kind.value,
            "answered_by": self.user_names.get(latest.created.user_id or ""),
            "note": latest.note,
            "correction_id": latest.id,
            "previous_answer": replaced_kinds[0] if replaced_kinds else None,
        }
