"""Notices about logged visits: any visit, an unplanned one, and one at night."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, time, timedelta
from typing import Any

from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers import config_validation as cv
from homeassistant.util import dt as dt_util
import probatio

from ..engine.editor import VisitEditor
from ..engine.engine import Engine
from ..engine.events import VisitEventType
from ..engine.planned_visits.models import count_displayed_minutes
from ..engine.reporting.serializers import serialize_visit
from ..engine.units import DAY, MINUTE
from ..engine.visits.corrections import CorrectionType
from ..engine.visits.models import Visit, VisitSource
from ..runtime.clock import get_timestamp
from .models import Answer, Notice, NoticeContext, NoticeKind

type VisitData = Mapping[str, Any]
"""A serialized visit."""

_UNSURE_ANSWER = "dont_know"
_ANSWERS = (CorrectionType.CONFIRM, CorrectionType.REJECT, _UNSURE_ANSWER)
_END_EVENT_TYPES = (VisitEventType.ENDED, VisitEventType.UPDATED)


def _get_interval(visit: VisitData) -> tuple[datetime, datetime]:
    """Return the local start and end of `visit`. An ongoing visit ends now."""
    end = datetime.fromisoformat(visit["end"]) if visit["end"] else dt_util.now()
    return dt_util.as_local(datetime.fromisoformat(visit["start"])), dt_util.as_local(end)


def _format_times(context: NoticeContext, visit: VisitData) -> dict[str, str]:
    """Return the values of the placeholders `start`, `end` and `length`."""
    start, end = _get_interval(visit)
    minutes = count_displayed_minutes((start.timestamp(), end.timestamp()))
    return {
        "start": context.format_time(start),
        "end": context.format_time(end, start.date()),
        "length": context.catalog.format_duration(minutes),
    }


def _describe_visit(context: NoticeContext, visit: VisitData, key: str) -> str:
    """Return a sentence with the source of `visit`, the noun phrase `key` and the times."""
    translate = context.catalog.translate
    times = _format_times(context, visit)
    # A notice outlives the visit, so it says "began at" and never "since".
    when = translate("notice_lasted" if visit["end"] else "notice_began", **times)
    return translate(f"notice_{visit['source']}", text=translate(key, when=when, **times))


def _describe_retraction(context: NoticeContext, visit: VisitData) -> str:
    return context.catalog.translate("notice_withdrawn", **_format_times(context, visit))


def _describe_manual_end(context: NoticeContext, visit: VisitData, kinds: list[str]) -> str:
    """Return a sentence if the correction `kinds` ended the detected `visit`, else ""."""
    is_manual = visit["end"] and visit["source"] == VisitSource.DETECTED and "alone_now" in kinds
    return context.catalog.translate("notice_manual_end") if is_manual else ""


def _get_correction_kinds(engine: Engine, visit_id: str) -> list[str]:
    """Return the kinds of all corrections of a visit, including the undone ones."""
    corrections = engine.queries.get_corrections()
    return [correction.kind.value for correction in corrections if correction.visit_id == visit_id]


def _serialize_visit(engine: Engine, visit: Visit | None) -> VisitData | None:
    time_zone = engine.layout.time_zone
    return serialize_visit(visit, engine.queries, time_zone, get_timestamp()) if visit else None


def _find_rejected_visit(engine: Engine, visit_id: str) -> Visit | None:
    visits = engine.queries.get_restorable_visits()
    return next((visit for visit in visits if visit.id == visit_id), None)


async def _async_get_subject(context: NoticeContext) -> VisitData | None:
    """Return the visit of the event, or for a time trigger the ongoing visit, if there is one."""
    if context.event:
        # The fields of an erased visit are None.
        has_visit = context.event_type in VisitEventType and context.event["start"]
        return context.event if has_visit else None
    if not context.coordinator.data.present:
        return None
    return await context.coordinator.manager.async_read(
        lambda engine: _serialize_visit(engine, engine.queries.ongoing_visit)
    )


async def _async_build_visit_notice(context: NoticeContext) -> Notice | None:
    """Apply a pressed button, or return the notice for the start or end of any visit."""
    if answer := context.parse_answer(_ANSWERS):
        return await _async_apply_answer(context, answer)
    visit = await _async_get_subject(context)
    if visit is None:
        return None
    on_start = context.options["start"]
    on_end = context.options["end"]
    is_selected: dict[str, bool] = {
        # A visit that is detected after its end has both events at once, and gets one notice.
        VisitEventType.STARTED: on_start and not (on_end and visit["end"]),
        VisitEventType.ENDED: on_end,
        VisitEventType.UPDATED: on_end,
        VisitEventType.RETRACTED: on_start or (on_end and visit["end"] is not None),
    }
    if not is_selected.get(context.event_type):
        return None
    return await context.coordinator.manager.async_read(
        _build_question, context, visit["visit_id"], None
    )


def _build_question(
    engine: Engine, context: NoticeContext, visit_id: str, answer: Answer | None
) -> Notice:
    """Return the notice for the current state of a visit, which may have been answered since."""
    translate = context.catalog.translate
    logged = _serialize_visit(engine, engine.queries.get_visit(visit_id))
    rejected = None if logged else _serialize_visit(engine, _find_rejected_visit(engine, visit_id))
    visit = logged or rejected or context.event
    kinds = _get_correction_kinds(engine, visit_id)
    is_unsure = answer is not None and answer.value == _UNSURE_ANSWER
    has_conflict = (
        context.event_type not in _END_EVENT_TYPES
        and not is_unsure
        and {CorrectionType.CONFIRM, CorrectionType.REJECT} <= set(kinds)
    )
    is_open = False
    sentences = [translate("notice_conflict")] if has_conflict else []
    if rejected and CorrectionType.REJECT in kinds:
        text = translate("notice_rejected", **_format_times(context, visit))
        sentences.append(translate("notice_added", text=text))
    elif rejected or (context.event_type == VisitEventType.RETRACTED and not logged):
        sentences.append(_describe_retraction(context, visit))
    else:
        is_open = visit["source"] == VisitSource.DETECTED and not is_unsure
        sentences += (
            _describe_visit(context, visit, "notice_visit"),
            _describe_manual_end(context, visit, kinds),
            translate("notice_question") if is_open else "",
        )
    is_update = bool(answer or rejected) or context.event_type == VisitEventType.UPDATED
    return Notice(
        context.build_tag("visit", visit_id),
        " ".join(filter(None, sentences)),
        {"visit": visit_id},
        quiet=is_update and not has_conflict,
        buttons=context.build_buttons(_ANSWERS if is_open or has_conflict else (), visit_id),
    )


async def _async_apply_answer(context: NoticeContext, answer: Answer) -> Notice | None:
    """Store `answer`, and return the notice that replaces the question."""
    visit_id = answer.subject_id

    def apply_answer(engine: Engine, editor: VisitEditor) -> bool:
        """Return whether the visit exists. Applying the same answer twice changes nothing."""
        is_logged = engine.queries.get_visit(visit_id) is not None
        if not is_logged and _find_rejected_visit(engine, visit_id) is None:
            return False
        if answer.value == CorrectionType.CONFIRM:
            if not is_logged:
                editor.restore(visit_id)
            editor.confirm(visit_id)
        elif answer.value == CorrectionType.REJECT and is_logged:
            editor.reject(visit_id)
        return True

    def build_reply(engine: Engine) -> Notice | None:
        rejection_count = _get_correction_kinds(engine, visit_id).count(CorrectionType.REJECT)
        # The first rejection causes a `visit_retracted` event, which has its own notice.
        if answer.value == CorrectionType.REJECT and rejection_count == 1:
            return None
        return _build_question(engine, context, visit_id, answer)

    retry_answers: tuple[str, ...] = _ANSWERS
    with suppress(HomeAssistantError):
        if await context.async_edit_log(apply_answer):
            return await context.coordinator.manager.async_read(build_reply)
        retry_answers = ()
    return Notice(
        context.build_tag("visit", visit_id),
        context.catalog.translate("notice_visit_unsaved"),
        {"visit": visit_id},
        buttons=context.build_buttons(retry_answers, visit_id),
    )


async def _async_build_unplanned_notice(context: NoticeContext) -> Notice | None:
    """Return the notice for a visit, or the rest of one, that matches no planned visit."""
    visit = await _async_get_subject(context)
    if visit is None or (context.event_type == VisitEventType.STARTED and visit["end"]):
        return None
    visit_id = visit["visit_id"]
    tag = context.build_tag("unplanned", visit_id)
    was_sent = context.was_sent(tag)
    if other_start := visit.get("other_company_since"):
        visit = {**visit, "start": other_start, "planned": False}
    quiet = True
    if context.event_type == VisitEventType.RETRACTED:
        message = _describe_retraction(context, visit) if was_sent else None
    elif visit["planned"]:
        is_reassigned = was_sent and context.event_type == VisitEventType.REASSIGNED
        text = context.catalog.translate("notice_now_planned", **_format_times(context, visit))
        message = text if is_reassigned else None
    elif (was_sent and not context.event) or (visit.get("may_be_late_call") and not was_sent):
        # A possible late arrival is reported by the notice of its planned visit.
        message = None
    else:
        manager = context.coordinator.manager
        message = await manager.async_read(_describe_unplanned_visit, context, visit, was_sent)
        has_sounded = context.has_sounded(tag) or (
            not other_start and context.has_visit_sounded(visit_id)
        )
        quiet = has_sounded or visit.get("may_be_late_call", False)
    if message is None:
        return None
    return Notice(tag, message, {"visit": visit_id}, quiet=quiet, visit_id=visit_id)


def _describe_unplanned_visit(
    engine: Engine, context: NoticeContext, visit: VisitData, was_sent: bool
) -> str | None:
    """Return the message, or None if `visit` is new and reaches none of the limits that are set."""
    translate = context.catalog.translate
    options = context.options
    start, end = (bound.timestamp() for bound in _get_interval(visit))
    visit_count = 1 + sum(
        earlier.start < start
        and earlier.id != visit["visit_id"]
        and engine.queries.get_matched_planned_visit(earlier) is None
        for earlier in engine.queries.get_visits(start - DAY, start)
    )
    is_long = 0 < options["long"] * MINUTE <= end - start
    is_repeated = 0 < options["repeated"] <= visit_count
    is_group = visit["visitors_at_least"] > 1
    reaches_limit = is_long or is_repeated or (is_group and options["several"])
    if any(options.values()) and not (reaches_limit or was_sent):
        return None
    may_be_late = visit.get("may_be_late_call")
    sentences = (
        _describe_visit(context, visit, "notice_visit" if may_be_late else "notice_unplanned"),
        may_be_late and translate("notice_maybe_late"),
        _describe_manual_end(context, visit, _get_correction_kinds(engine, visit["visit_id"])),
        is_long and not visit["end"] and translate("notice_long", **_format_times(context, visit)),
        is_repeated and translate("notice_repeated", count=visit_count),
        is_group and translate("notice_several"),
    )
    return " ".join(sentence for sentence in sentences if sentence)


def overlaps_night(start: datetime, end: datetime, night_start: time, night_end: time) -> bool:
    """Return whether the local interval from `start` to `end` overlaps a night."""
    day = timedelta(days=1)
    latest_start = datetime.combine(end, night_start, end.tzinfo)
    if latest_start > end:
        latest_start -= day
    duration = (datetime.combine(latest_start, night_end, end.tzinfo) - latest_start) % day
    return start < latest_start + duration


async def _async_build_night_notice(context: NoticeContext) -> Notice | None:
    """Return the notice for a visit that overlaps the night, or for its retraction."""
    visit = await _async_get_subject(context)
    if visit is None:
        return None
    tag = context.build_tag("night", visit["visit_id"])
    link = {"visit": visit["visit_id"]}
    if context.event_type == VisitEventType.RETRACTED and context.was_sent(tag):
        message = _describe_retraction(context, visit)
        return Notice(tag, message, link, quiet=visit["end"] is not None)
    # Detection is delayed, so the visit's own times decide and not the current time.
    if not overlaps_night(*_get_interval(visit), context.options["start"], context.options["end"]):
        return None
    if context.event_type == VisitEventType.STARTED:
        return Notice(tag, _describe_visit(context, visit, "notice_night"), link)
    if context.event:
        return None
    text = context.catalog.translate("notice_staying", time=context.format_time(dt_util.now()))
    return Notice(tag, context.catalog.translate(f"notice_{visit['source']}", text=text), link)


ANY_VISIT = NoticeKind(
    probatio.Schema({probatio.Optional(key, default=True): cv.boolean for key in ("start", "end")}),
    _async_build_visit_notice,
)
UNEXPECTED_VISITOR = NoticeKind(
    probatio.Schema(
        {
            probatio.Optional("long", default=0): cv.positive_float,
            probatio.Optional("repeated", default=0): cv.positive_float,
            probatio.Optional("several", default=False): cv.boolean,
        }
    ),
    _async_build_unplanned_notice,
)
VISITOR_AT_NIGHT = NoticeKind(
    probatio.Schema(
        {
            probatio.Optional("start", default="23:00"): cv.time,
            probatio.Optional("end", default="06:00"): cv.time,
        }
    ),
    _async_build_night_notice,
)
