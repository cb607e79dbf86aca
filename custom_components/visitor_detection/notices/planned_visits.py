"""Notices about planned visits that are overdue, missed or uncertain."""

from collections.abc import Mapping
from typing import Any

from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers import config_validation as cv
import probatio

from ..const import PLANNED_VISIT_EVENT_PREFIX
from ..engine.editor import VisitEditor
from ..engine.engine import Engine
from ..engine.events import PlannedVisitEventType
from ..engine.planned_visits.models import KEPT_OUTCOMES, Outcome
from ..engine.planned_visits.overrides import OverrideType
from ..engine.reporting.messages import is_probably_kept
from .models import Answer, Notice, NoticeContext, NoticeKind

_ANSWERS = (OverrideType.CAME, OverrideType.CANCELLED, OverrideType.DONT_KNOW)
_OPEN_OUTCOMES = (Outcome.NOT_SEEN, Outcome.UNSURE, Outcome.NO_DATA)
_OPTION_DEFAULTS = {
    "overdue": True,
    "late": False,
    "short": False,
    "unsure": True,
    "no_data": False,
}


async def _async_build_notice(context: NoticeContext) -> Notice | None:
    """Apply a pressed button, or return the notice for a planned-visit event."""
    if answer := context.parse_answer(_ANSWERS):
        return await _async_apply_answer(context, answer)
    if not context.event_type.startswith(PLANNED_VISIT_EVENT_PREFIX):
        return None
    event_type = context.event_type.removeprefix(PLANNED_VISIT_EVENT_PREFIX)
    data = context.event
    tag = context.build_tag("call", data["call_id"])
    selected = {Outcome.NOT_SEEN, *(key for key, enabled in context.options.items() if enabled)}
    is_overdue = event_type == PlannedVisitEventType.OVERDUE
    state = event_type if is_overdue else data["outcome"]
    if not (state in selected or context.was_sent(tag) or _follows_alert(data, selected)):
        return None
    is_new_state = event_type not in (PlannedVisitEventType.ARRIVED, PlannedVisitEventType.UPDATED)
    # A planned visit sounds once. Whatever follows replaces the notice quietly.
    is_alert = (
        state in selected
        and is_new_state
        and not (data["answer"] or is_probably_kept(data))
        and not (context.has_sounded(tag) or context.has_visit_sounded(data["other_visit_id"]))
    )
    has_conflict = (
        event_type == PlannedVisitEventType.CHANGED
        and data["previous_answer"] not in (None, OverrideType.DONT_KNOW)
        and data["answer"] != OverrideType.DONT_KNOW
    )
    is_open = is_overdue or (state in _OPEN_OUTCOMES and not data["answer"])
    return Notice(
        tag,
        data["message"],
        {"call": data["call_id"]},
        quiet=not (is_alert or has_conflict),
        buttons=context.build_buttons(_ANSWERS if is_open or has_conflict else (), data["call_id"]),
        is_resolved=state in KEPT_OUTCOMES and state not in selected,
        visit_id=data["other_visit_id"],
    )


def _follows_alert(data: Mapping[str, Any], selected: set[str]) -> bool:
    """Return whether an earlier state of the planned visit in `data` was in `selected`."""
    earlier_states = (
        data.get("first_outcome"),
        data.get("previous_outcome"),
        data["overdue"] and PlannedVisitEventType.OVERDUE,
    )
    return not selected.isdisjoint(earlier_states)


async def _async_apply_answer(context: NoticeContext, answer: Answer) -> Notice | None:
    """Store `answer`. Return a notice unless an event of the planned visit will cause one."""
    call_id = answer.subject_id
    tag = context.build_tag("call", call_id)
    override_type = OverrideType(answer.value)
    try:
        message = await context.async_edit_log(
            lambda engine, editor: _store_override(context, engine, editor, call_id, override_type)
        )
    except HomeAssistantError:
        message = context.catalog.translate("notice_planned_unsaved")
        return Notice(
            tag, message, {"call": call_id}, buttons=context.build_buttons(_ANSWERS, call_id)
        )
    return Notice(tag, message, {"call": call_id}, quiet=True) if message else None


def _store_override(
    context: NoticeContext,
    engine: Engine,
    editor: VisitEditor,
    call_id: str,
    override_type: OverrideType,
) -> str | None:
    """Store the override, and return the message that closes the question after "Don't know"."""
    if override_type is not OverrideType.DONT_KNOW:
        editor.override_outcome(call_id, override_type, None, None)
        return None
    # One relative's "Don't know" must not replace the answer of another who does know.
    if all(override.undone for override in engine.queries.get_overrides(call_id)):
        editor.override_outcome(call_id, override_type, None, None)
    planned_visit = engine.queries.get_planned_visit(call_id)
    serializer = context.coordinator.manager.create_serializer()
    return serializer.serialize_planned_visit(planned_visit)["message"] if planned_visit else None


PLANNED_VISIT = NoticeKind(
    probatio.Schema(
        {
            probatio.Optional(key, default=default): cv.boolean
            for key, default in _OPTION_DEFAULTS.items()
        }
    ),
    _async_build_notice,
)
