"""Actions that correct, query and erase the visit log, and that retrain the model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any

from homeassistant.auth.models import User
from homeassistant.auth.permissions.const import POLICY_CONTROL, POLICY_READ
from homeassistant.const import ATTR_DEVICE_ID, ATTR_NAME
from homeassistant.core import (
    HomeAssistant,
    ServiceCall,
    ServiceResponse,
    SupportsResponse,
    callback,
)
from homeassistant.exceptions import (
    HomeAssistantError,
    ServiceValidationError,
    Unauthorized,
    UnknownUser,
)
from homeassistant.helpers import config_validation as cv
from homeassistant.helpers.service import (
    async_get_device_and_config_entry,
    async_register_admin_service,
)
import probatio

from .api.report import async_build_report
from .const import DOMAIN
from .coordinator import VisitorConfigEntry
from .engine.editor import VisitEditor, validate_texts
from .engine.engine import Engine
from .engine.planned_visits.overrides import Override, OverrideType
from .engine.units import DAY, Interval, JsonObject
from .engine.visits.corrections import Correction, CorrectionError, Origin
from .engine.visits.models import Visit
from .engine.visits.questions import QuestionAnswer
from .notices.history import async_get_history
from .permissions import async_get_read_permissions, async_has_permission
from .runtime.audit import async_build_audit_info, async_get_user_names
from .runtime.clock import get_timestamp, to_timestamp
from .runtime.erasure import async_erase_range
from .runtime.errors import translate_errors
from .runtime.manager import Manager
from .runtime.serializers import ApiSerializer
from .runtime.worker import iterate_cooperatively

ATTR_VISIT_ID = "visit_id"
ATTR_START = "start"
ATTR_END = "end"
ATTR_FROM_HISTORY = "from_history"
ATTR_NOTE = "note"
ATTR_ORIGIN = "origin"
ATTR_CORRECTION_ID = "correction_id"
ATTR_CALL_ID = "call_id"
ATTR_QUESTION_ID = "question_id"
ATTR_ANSWER = "answer"
ATTR_COVER_SEVERAL = "cover_several"
ATTR_INCLUDE_REJECTED = "include_rejected"
ATTR_INCLUDE_CORRECTIONS = "include_corrections"

type SchemaFields = dict[Any, Any]
type CorrectionHandler = Callable[[VisitEditor, ServiceCall], Visit | Override | None]

# A device id that is passed as the action's target is a list.
_SINGLE_DEVICE_ID = probatio.All(
    probatio.EnsureList(), [cv.string], probatio.Length(min=1, max=1), itemgetter(0)
)
_DEVICE_SCHEMA = probatio.Schema({probatio.Required(ATTR_DEVICE_ID): _SINGLE_DEVICE_ID})
_VISIT_FIELDS: SchemaFields = {probatio.Required(ATTR_VISIT_ID): cv.string}
_PERIOD_FIELDS: SchemaFields = {
    probatio.Required(field): cv.datetime for field in (ATTR_START, ATTR_END)
}
_TEXT_FIELDS: SchemaFields = {
    probatio.Optional(field): cv.string for field in (ATTR_NAME, ATTR_NOTE)
}
_ORIGIN_FIELDS: SchemaFields = {
    probatio.Optional(ATTR_ORIGIN, default=Origin.ACTION.value): probatio.In(
        [origin.value for origin in (Origin.ACTION, Origin.CARD, Origin.NOTIFICATION)]
    )
}
_ANSWER_FIELDS: SchemaFields = {
    probatio.Required(ATTR_CALL_ID): cv.string,
    probatio.Required(ATTR_ANSWER): probatio.In([reply.value for reply in OverrideType]),
    probatio.Optional(ATTR_VISIT_ID): cv.string,
    probatio.Optional(ATTR_NOTE): cv.string,
}
_OPTIONAL_PERIOD_FIELDS: SchemaFields = {
    probatio.Optional(field): cv.datetime for field in (ATTR_START, ATTR_END)
}
_QUERY_FIELDS: SchemaFields = {
    **_OPTIONAL_PERIOD_FIELDS,
    probatio.Optional(ATTR_INCLUDE_REJECTED, default=False): cv.boolean,
    probatio.Optional(ATTR_INCLUDE_CORRECTIONS, default=False): cv.boolean,
}


def _parse_period(call: ServiceCall) -> Interval:
    """Return the call's interval. `end` defaults to now, and `start` to 7 days before `end`."""
    data = call.data
    end = to_timestamp(data[ATTR_END]) if ATTR_END in data else get_timestamp() + 1
    start = to_timestamp(data[ATTR_START]) if ATTR_START in data else max(0.0, end - 7 * DAY)
    if end <= start:
        raise ServiceValidationError(translation_domain=DOMAIN, translation_key="end_before_start")
    return start, end


async def _async_get_user(call: ServiceCall) -> User | None:
    """Return the calling user, or None for a call by the system."""
    if call.context.user_id is None:
        return None
    if (user := await call.hass.auth.async_get_user(call.context.user_id)) is None:
        raise UnknownUser(context=call.context)
    return user


async def _async_authorize(
    call: ServiceCall, policy: str, requires_plans: bool = False
) -> tuple[Manager, ApiSerializer]:
    """Return the device's manager, and a serializer limited to what the caller may read.

    Raises Unauthorized unless the caller has `policy` and, if required, can read planned visits.
    """
    hass = call.hass
    user = await _async_get_user(call)
    entry: VisitorConfigEntry
    _, entry = async_get_device_and_config_entry(hass, DOMAIN, call.data[ATTR_DEVICE_ID])
    permissions = async_get_read_permissions(hass, user, entry)
    lacks_plans = requires_plans and not permissions.planned_visits
    if user is not None and (lacks_plans or not async_has_permission(hass, user, entry, policy)):
        raise Unauthorized(context=call.context, permission=policy)
    manager = entry.runtime_data.manager
    return manager, manager.create_serializer().with_permissions(permissions)


async def _async_handle_correction(
    handler: CorrectionHandler, call: ServiceCall
) -> ServiceResponse:
    """Run `handler` on the log, and return the visit or planned visit if the caller asks."""
    manager, serializer = await _async_authorize(call, POLICY_CONTROL, ATTR_CALL_ID in call.data)
    if call.return_response:
        serializer = serializer.with_user_names(await async_get_user_names(call.hass))
    audit_info = async_build_audit_info(call.hass, call.context, Origin(call.data[ATTR_ORIGIN]))

    def apply_correction(engine: Engine) -> ServiceResponse:
        with engine.open_editor(replace(audit_info, time=get_timestamp())) as editor:
            result = handler(editor, call)
        if result is None or not call.return_response:
            return None
        if isinstance(result, Visit):
            return serializer.serialize_visit(result, get_timestamp())
        plan = engine.queries.get_planned_visit(result.call_id)
        return serializer.serialize_planned_visit(plan) if plan else None

    with translate_errors(call.hass):
        return await manager.async_change(apply_correction)


def _add_visit(editor: VisitEditor, call: ServiceCall) -> Visit:
    name = call.data.get(ATTR_NAME)
    note = call.data.get(ATTR_NOTE)
    validate_texts(name, note)
    visit_id = call.data.get(ATTR_VISIT_ID)
    if ATTR_END in call.data:
        visit = editor.add(*_parse_period(call), visit_id, call.data[ATTR_COVER_SEVERAL])
    elif visit_id is not None:
        visit = editor.set_start(visit_id, to_timestamp(call.data[ATTR_START]))
    else:
        raise CorrectionError("end_needed")
    return visit if name is None and note is None else editor.set_texts(visit.id, name, note)


def _name_visit(editor: VisitEditor, call: ServiceCall) -> None:
    editor.set_texts(call.data[ATTR_VISIT_ID], call.data.get(ATTR_NAME), call.data.get(ATTR_NOTE))


def _answer_call(editor: VisitEditor, call: ServiceCall) -> Override:
    data = call.data
    reply = OverrideType(data[ATTR_ANSWER])
    return editor.override_outcome(
        data[ATTR_CALL_ID], reply, data.get(ATTR_VISIT_ID), data.get(ATTR_NOTE)
    )


def _convert_boolean_answer(value: object) -> object:
    if isinstance(value, bool):
        return QuestionAnswer.YES if value else QuestionAnswer.NO
    return value


def _answer_question(editor: VisitEditor, call: ServiceCall) -> None:
    editor.answer_question(call.data[ATTR_QUESTION_ID], QuestionAnswer(call.data[ATTR_ANSWER]))


async def _async_get_report(call: ServiceCall) -> ServiceResponse:
    manager, serializer = await _async_authorize(call, POLICY_READ, requires_plans=True)
    return await async_build_report(
        call.hass, manager, call.data, serializer.translator.catalog, serializer.permissions
    )


async def _async_get_visits(call: ServiceCall) -> ServiceResponse:
    manager, serializer = await _async_authorize(call, POLICY_READ)
    start, end = _parse_period(call)
    time = get_timestamp()
    serializer = serializer.with_user_names(await async_get_user_names(call.hass))

    def serialize_period(engine: Engine) -> JsonObject:
        data = serializer.serialize_period(start, end, time)
        if call.data[ATTR_INCLUDE_REJECTED]:
            rejected = iterate_cooperatively(engine.queries.get_restorable_visits(start, end))
            data["rejected_visits"] = [
                serializer.serialize_visit(visit, time) for visit in rejected
            ]
        if call.data[ATTR_INCLUDE_CORRECTIONS]:
            plans = (
                engine.queries.get_planned_visits(start, end)
                if serializer.permissions.planned_visits
                else []
            )
            edits: list[Correction | Override] = [*engine.queries.get_corrections(start, end)]
            edits += (answer for plan in plans for answer in engine.queries.get_overrides(plan.id))
            edits.sort(key=lambda edit: edit.created.time)
            data["corrections"] = [
                serializer.records.serialize_change(edit) for edit in iterate_cooperatively(edits)
            ]
        return data

    return await manager.async_read(serialize_period)


async def _async_forget(call: ServiceCall) -> None:
    manager, _ = await _async_authorize(call, POLICY_CONTROL)
    with translate_errors(call.hass):
        succeeded = await async_erase_range(
            call.hass, manager, call.data[ATTR_DEVICE_ID], *_parse_period(call)
        )
    await (await async_get_history(call.hass)).async_clear()
    if not succeeded:
        raise HomeAssistantError(translation_domain=DOMAIN, translation_key="not_all_forgotten")


async def _async_relearn(call: ServiceCall) -> None:
    manager, _ = await _async_authorize(call, POLICY_CONTROL)
    await manager.async_retrain(call.data[ATTR_FROM_HISTORY])


_CORRECTION_ACTIONS: dict[str, tuple[CorrectionHandler, SchemaFields]] = {
    "confirm_visit": (lambda editor, call: editor.confirm(call.data[ATTR_VISIT_ID]), _VISIT_FIELDS),
    "reject_visit": (lambda editor, call: editor.reject(call.data[ATTR_VISIT_ID]), _VISIT_FIELDS),
    "restore_visit": (lambda editor, call: editor.restore(call.data[ATTR_VISIT_ID]), _VISIT_FIELDS),
    "name_visit": (_name_visit, _VISIT_FIELDS | _TEXT_FIELDS),
    "add_visit": (
        _add_visit,
        {
            probatio.Required(ATTR_START): cv.datetime,
            probatio.Optional(ATTR_END): cv.datetime,
            probatio.Optional(ATTR_VISIT_ID): cv.string,
            **_TEXT_FIELDS,
            probatio.Optional(ATTR_COVER_SEVERAL, default=False): cv.boolean,
        },
    ),
    "answer_call": (_answer_call, _ANSWER_FIELDS),
    "answer_question": (
        _answer_question,
        {
            probatio.Required(ATTR_QUESTION_ID): cv.string,
            # YAML reads an unquoted yes or no as a boolean.
            probatio.Required(ATTR_ANSWER): probatio.All(
                _convert_boolean_answer, probatio.In([answer.value for answer in QuestionAnswer])
            ),
        },
    ),
    "someone_is_here": (lambda editor, _: editor.report_visitor(), {}),
    "alone_now": (lambda editor, _: editor.report_alone(), {}),
    "undo_correction": (
        lambda editor, call: editor.undo(call.data[ATTR_CORRECTION_ID]),
        {probatio.Required(ATTR_CORRECTION_ID): cv.string},
    ),
}


@callback
def async_setup_services(hass: HomeAssistant) -> None:
    """Register the actions. `forget` and `relearn` require an administrator."""
    register = hass.services.async_register
    for name, (handler, fields) in _CORRECTION_ACTIONS.items():
        has_response = name in ("add_visit", "answer_call")
        response = SupportsResponse.OPTIONAL if has_response else SupportsResponse.NONE
        schema = _DEVICE_SCHEMA.extend(fields | _ORIGIN_FIELDS)
        register(DOMAIN, name, partial(_async_handle_correction, handler), schema, response)
    register(
        DOMAIN,
        "get_visits",
        _async_get_visits,
        _DEVICE_SCHEMA.extend(_QUERY_FIELDS),
        SupportsResponse.ONLY,
    )
    register(
        DOMAIN,
        "get_report",
        _async_get_report,
        _DEVICE_SCHEMA.extend(_OPTIONAL_PERIOD_FIELDS),
        SupportsResponse.ONLY,
    )
    async_register_admin_service(
        hass, DOMAIN, "forget", _async_forget, _DEVICE_SCHEMA.extend(_PERIOD_FIELDS)
    )
    async_register_admin_service(
        hass,
        DOMAIN,
        "relearn",
        _async_relearn,
        _DEVICE_SCHEMA.extend({probatio.Optional(ATTR_FROM_HISTORY, default=True): cv.boolean}),
    )
