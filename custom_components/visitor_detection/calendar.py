"""The visit log as a calendar. Creating, updating or deleting an event makes a correction."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import replace
from datetime import datetime
from typing import Any, override

from homeassistant.components.calendar import (
    CalendarEntity,
    CalendarEntityDescription,
    CalendarEvent,
)
from homeassistant.components.calendar.const import (
    EVENT_DESCRIPTION,
    EVENT_END,
    EVENT_LOCATION,
    EVENT_RRULE,
    EVENT_START,
    EVENT_SUMMARY,
    CalendarEntityFeature,
)
from homeassistant.components.websocket_api.connection import current_connection
from homeassistant.core import Context, HomeAssistant, callback
from homeassistant.helpers.entity_platform import AddConfigEntryEntitiesCallback

from .coordinator import VisitorConfigEntry
from .engine.editor import VisitEditor, validate_texts
from .engine.engine import Engine
from .engine.units import MINUTE, Interval, JsonObject
from .engine.visits.corrections import CorrectionError, Origin
from .engine.visits.models import Visit
from .entity import VisitorEntity
from .localization import Translator
from .permissions import ReadPermissions
from .runtime.audit import async_build_audit_info
from .runtime.calendar_workarounds import TriggerQuery, create_event
from .runtime.clock import get_timestamp, to_timestamp
from .runtime.errors import translate_errors
from .runtime.serializers import ApiSerializer
from .runtime.worker import iterate_cooperatively

PARALLEL_UPDATES = 0

DESCRIPTION = CalendarEntityDescription(key="visits")
_CALENDAR_PERMISSIONS = ReadPermissions()
"""`async_get_events` receives no user, so events omit all data that needs further permissions."""
_ACTION_CONTEXT: ContextVar[Context | None] = ContextVar("calendar_action", default=None)
"""The running action's context. The entity keeps its context longer, and so misattributes edits."""


async def async_setup_entry(
    _hass: HomeAssistant,
    entry: VisitorConfigEntry,
    async_add_entities: AddConfigEntryEntitiesCallback,
) -> None:
    async_add_entities([VisitCalendar(entry.runtime_data, DESCRIPTION)])


class VisitCalendar(VisitorEntity, CalendarEntity):
    """The Visits calendar, which is on during a visit. Core checks the permission to edit it."""

    _attr_supported_features = (
        CalendarEntityFeature.CREATE_EVENT
        | CalendarEntityFeature.UPDATE_EVENT
        | CalendarEntityFeature.DELETE_EVENT
    )

    @property
    @override
    def event(self) -> CalendarEvent | None:
        summary = self.coordinator.data.summary
        if summary.ongoing is None:
            return None
        visit: JsonObject = summary.ongoing | {"reasons": []}
        return _build_event(visit, summary.ongoing_shown_until, Translator(self.hass))

    @property
    def _serializer(self) -> ApiSerializer:
        return self.coordinator.manager.create_serializer().with_permissions(_CALENDAR_PERMISSIONS)

    @override
    async def async_get_events(
        self, hass: HomeAssistant, start_date: datetime, end_date: datetime
    ) -> list[CalendarEvent]:
        serializer = self._serializer
        current_time = get_timestamp()
        start = start_date.timestamp()
        end = end_date.timestamp()

        def build_event(visit: Visit, trigger_times: Interval | None = None) -> CalendarEvent:
            data = serializer.serialize_visit(visit, current_time)
            return _build_event(
                data, max(current_time, visit.start + 1), serializer.translator, trigger_times
            )

        def list_events(engine: Engine) -> list[CalendarEvent]:
            if query := TriggerQuery.from_window(start, end, current_time):
                return [build_event(*match) for match in query.find_visits(engine.queries)]
            visits = iterate_cooperatively(engine.queries.get_visits(start, end))
            return [build_event(visit) for visit in visits if visit.end or start < current_time]

        return await self.coordinator.manager.async_read(list_events)

    @callback
    @override
    def async_set_context(self, context: Context) -> None:
        super().async_set_context(context)
        _ACTION_CONTEXT.set(context)

    @override
    async def async_create_event(self, **kwargs: Any) -> None:
        translator = Translator(self.hass)

        def add_visit(editor: VisitEditor) -> None:
            name = translator.parse_visit_name(kwargs[EVENT_SUMMARY])
            note = _parse_note(kwargs, [])
            validate_texts(name, note)
            visit = editor.add(*_parse_interval(kwargs))
            if name or note:
                editor.set_texts(visit.id, name or None, note or None)

        await self._async_apply_correction(add_visit)

    @override
    async def async_update_event(
        self,
        uid: str,
        event: dict[str, Any],
        recurrence_id: str | None = None,
        recurrence_range: str | None = None,
    ) -> None:
        serializer = self._serializer

        def update_visit(editor: VisitEditor) -> None:
            if (visit := editor.repository.log.find_visit(uid)) is None:
                raise CorrectionError("unknown_visit")
            # An ongoing visit's end and reasons have changed since the dialog was opened.
            if visit.end is None:
                raise CorrectionError("still_under_way")
            current = serializer.serialize_visit(visit, get_timestamp())
            name = serializer.translator.parse_visit_name(event[EVENT_SUMMARY])
            note = _parse_note(event, current["reasons"])
            validate_texts(name, note)
            start, end = map(
                _restore_seconds, _parse_interval(event), (visit.start, visit.end), strict=True
            )
            if (start, end) != (visit.start, visit.end):
                editor.add(start, end, uid)
            texts = (
                _get_changed_text(name, current.get("name", "")),
                _get_changed_text(note, current.get("note", "")),
            )
            if texts != (None, None):
                editor.set_texts(uid, *texts)

        await self._async_apply_correction(update_visit)

    @override
    async def async_delete_event(
        self, uid: str, recurrence_id: str | None = None, recurrence_range: str | None = None
    ) -> None:
        await self._async_apply_correction(lambda editor: editor.reject(uid))

    async def _async_apply_correction(
        self, apply_correction: Callable[[VisitEditor], None]
    ) -> None:
        """Run `apply_correction`, attributed to the calling action or the websocket's user.

        The calendar's websocket commands set no context.
        """
        if (context := _ACTION_CONTEXT.get()) is not None:
            audit_info = async_build_audit_info(self.hass, context, Origin.ACTION)
        else:
            connection = current_connection.get()
            context = Context(user_id=connection.user.id if connection else None)
            audit_info = async_build_audit_info(self.hass, context, Origin.CALENDAR)

        def update_engine(engine: Engine) -> None:
            with engine.open_editor(replace(audit_info, time=get_timestamp())) as editor:
                apply_correction(editor)

        with translate_errors(self.hass):
            try:
                await self.coordinator.manager.async_change(update_engine)
            except CorrectionError as err:
                raise _adapt_error(str(err)) from err


def _adapt_error(translation_key: str) -> CorrectionError:
    """Return the error for `translation_key`, with advice that fits the calendar's controls."""
    match translation_key:
        case "in_the_future":
            return CorrectionError("calendar_in_the_future")
        case "covers_several":
            return CorrectionError("calendar_covers_several")
        case "overlaps_correction":
            return CorrectionError("calendar_overlaps_correction")
        case _:
            return CorrectionError(translation_key)


def _parse_interval(event: Mapping[str, Any]) -> Interval:
    """Return the start and end of `event`. Raise CorrectionError if it is all-day or recurring."""
    if event.get(EVENT_RRULE) or not isinstance(event[EVENT_START], datetime):
        raise CorrectionError("needs_times")
    return to_timestamp(event[EVENT_START]), to_timestamp(event[EVENT_END])


def _restore_seconds(submitted: float, stored: float) -> float:
    """Return `stored` if `submitted` is in the same minute, since the dialog drops seconds."""
    return stored if submitted // MINUTE == stored // MINUTE else submitted


def _parse_note(event: Mapping[str, Any], reasons: list[str]) -> str:
    """Return the location and description of `event` as a note, without the texts in `reasons`.

    A reason is removed even if the user has typed on its line. It follows the note, so its last
    occurrence is the one to remove.
    """
    description: str = event.get(EVENT_DESCRIPTION, "")
    for reason in reversed(reasons):
        before, _, after = description.rpartition(reason)
        description = before + (after.lstrip() if before[-1:] in ("", "\n") else after)
    return f"{event.get(EVENT_LOCATION, '')}\n{description}".strip()


def _get_changed_text(submitted: str, current: str) -> str | None:
    """Return `submitted`, or None if it equals `current`."""
    return None if submitted == current.strip() else submitted


def _build_event(
    visit: JsonObject,
    ongoing_end: float,
    translator: Translator,
    trigger_times: Interval | None = None,
) -> CalendarEvent:
    """Return the event for a serialized visit. An ongoing visit ends at `ongoing_end`."""
    start = datetime.fromisoformat(visit["start"]).timestamp()
    end = datetime.fromisoformat(visit["end"]).timestamp() if visit["end"] else int(ongoing_end)
    description = "\n".join(filter(None, (visit.get("note"), *visit["reasons"]))) or None
    summary = translator.format_visit_title(visit)
    return create_event(visit["visit_id"], (start, end), summary, description, trigger_times)
