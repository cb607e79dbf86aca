"""Build the headlines, explanations and report notes of serialized visits and planned visits.

Data that a user entered is never attributed to the sensors.
"""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any

from ..planned_visits.models import Outcome, UncertaintyReason
from ..planned_visits.overrides import OverrideType
from ..units import JsonObject
from .catalog import MessageCatalog, format_clock_time

_DOOR_KEY_SUFFIXES = {True: "_door_opened", False: "_door_shut", None: ""}
_MIN_KEPT_PROBABILITY = 0.5
_REASONS_WITHOUT_OBJECTION = (
    UncertaintyReason.WEAK_EVIDENCE,
    UncertaintyReason.DOOR_NOT_MONITORED,
    UncertaintyReason.ROOMS_NOT_MONITORED,
    UncertaintyReason.LENGTH_UNKNOWN,
)
"""The reasons that mean too little evidence, and not that the visitor may be somebody else."""


def is_probably_kept(planned_visit: Mapping[str, Any]) -> bool:
    """Return whether the outcome is `UNSURE` although the evidence favours a visit."""
    return (
        planned_visit["outcome"] == Outcome.UNSURE
        and planned_visit["reason"] in _REASONS_WITHOUT_OBJECTION
        and (planned_visit["probability"] or 0) >= _MIN_KEPT_PROBABILITY
    )


def format_headline(
    catalog: MessageCatalog, planned_visit: Mapping[str, Any], include_date: bool = False
) -> str:
    """Return the title and planned time of `planned_visit`, such as "Carer (09:00)"."""
    start = planned_visit["planned_start"]
    time_parts = [catalog.format_date(start)] if include_date or planned_visit["all_day"] else []
    if not planned_visit["all_day"]:
        time_parts.append(format_clock_time(start))
    return f"{planned_visit['summary'] or catalog.translate('untitled')} ({', '.join(time_parts)})"


def explain_outcome(
    catalog: MessageCatalog, planned_visit: Mapping[str, Any], *, is_door_current: bool = False
) -> str:
    """Return the sentences that explain the outcome and any override, most useful first.

    `is_door_current` means that the door has not opened since `last_opening`.
    """
    facts = list(_describe_facts(catalog, planned_visit, is_door_current))
    sentences = _describe_outcome(catalog, planned_visit, facts)
    return " ".join((*sentences, *_describe_overrides(catalog, planned_visit)))


def explain_overdue(
    catalog: MessageCatalog, planned_visit: Mapping[str, Any], *, is_door_current: bool
) -> str:
    """Return the sentences for a planned visit that is overdue."""
    facts = _describe_facts(catalog, planned_visit, is_door_current)
    return " ".join((catalog.translate("overdue"), *facts))


def _describe_facts(
    catalog: MessageCatalog, planned_visit: Mapping[str, Any], is_door_current: bool
) -> Iterator[str]:
    """Yield whether the home was empty, and when the door opened."""
    planned_start = planned_visit["planned_start"]
    if planned_visit["nobody_home"] and not planned_visit["all_day"]:
        yield catalog.translate("nobody_home", time=format_clock_time(planned_start))
    if planned_visit["door_stay"]:
        yield from describe_door_interval(catalog, planned_visit)
    elif planned_visit["door_times"]:
        times = dict.fromkeys(map(format_clock_time, planned_visit["door_times"]))
        yield catalog.translate("door_times", times=", ".join(times))
    elif planned_visit["door_opened"] is False and planned_visit["last_opening"]:
        time = catalog.format_time(planned_visit["last_opening"], planned_start)
        key = "door_shut_since" if is_door_current else "door_last_opened"
        yield catalog.translate(key, time=time)


def _describe_uncertainty(
    catalog: MessageCatalog, planned_visit: Mapping[str, Any], facts: list[str]
) -> Iterator[str]:
    """Yield the sentences for the outcome `UNSURE`."""
    reason = planned_visit["reason"]
    if not is_probably_kept(planned_visit):
        yield from facts
        yield catalog.translate("unsure")
    elif interval := planned_visit["door_stay"]:
        start = format_clock_time(interval["start"])
        end = format_clock_time(interval["end"])
        yield catalog.translate("probably_came_door", start=start, end=end)
    else:
        yield catalog.translate("probably_came")
        yield from _describe_match(catalog, planned_visit) if planned_visit["start"] else facts
    adds_nothing = {
        UncertaintyReason.WEAK_EVIDENCE: facts or is_probably_kept(planned_visit),
        UncertaintyReason.RESIDENT_OUT: planned_visit["nobody_home"],
    }
    if reason and not adds_nothing.get(reason):
        yield catalog.translate(reason)


def describe_door_interval(
    catalog: MessageCatalog, planned_visit: Mapping[str, Any]
) -> Iterator[str]:
    """Yield a sentence about the interval between two door openings, if there is one."""
    if interval := planned_visit["door_stay"]:
        start = format_clock_time(interval["start"])
        end = format_clock_time(interval["end"])
        yield catalog.translate("door_stay", start=start, end=end, minutes=interval["minutes"])


def _describe_outcome(
    catalog: MessageCatalog, planned_visit: Mapping[str, Any], facts: list[str]
) -> Iterator[str]:
    """Yield the sentences that give the evidence for the outcome, using `facts` if it is open."""
    outcome = planned_visit["outcome"]
    if planned_visit["reason"] == UncertaintyReason.LENGTH_UNKNOWN:
        yield from (
            *_describe_match(catalog, planned_visit),
            catalog.translate(UncertaintyReason.LENGTH_UNKNOWN),
        )
    elif outcome == Outcome.UNSURE:
        yield from _describe_uncertainty(catalog, planned_visit, facts)
    elif outcome == Outcome.NO_DATA:
        yield catalog.translate(outcome)
    elif planned_visit["start"] is not None:
        yield from _describe_match(catalog, planned_visit)
    elif planned_visit["by_hand"]:
        if planned_visit["answer"] in (None, OverrideType.THIS_VISIT):
            yield catalog.translate("overruled")
    elif outcome == Outcome.NOT_SEEN:
        door_opened = planned_visit["door_opened"]
        yield from facts
        states_door = facts and (planned_visit["door_times"] or door_opened is False)
        yield catalog.translate(
            "no_visit" if states_door else outcome + _DOOR_KEY_SUFFIXES[door_opened]
        )
    elif outcome in (Outcome.CANCELLED, Outcome.PENDING):
        yield catalog.translate("withdrawn" if outcome == Outcome.CANCELLED else "pending")
    else:
        yield catalog.translate(f"outcome_{outcome}") + "."


def _describe_match(catalog: MessageCatalog, planned_visit: Mapping[str, Any]) -> Iterator[str]:
    """Yield the sentences that give the matched visit's times and its deviation from the plan."""
    key = "entered" if planned_visit["entered"] else "saw"
    start = planned_visit["start"]
    minutes = planned_visit["minutes"]
    if planned_visit["end"] is None or planned_visit["stayed_on"]:
        yield catalog.translate(f"{key}_begin", start=format_clock_time(start))
        # A notification outlives the visit, so it states the time at which it was accurate.
        start_time = datetime.fromisoformat(start)
        current_time = format_clock_time((start_time + timedelta(minutes=minutes)).isoformat())
        yield catalog.translate(
            "stayed_on" if planned_visit["stayed_on"] else "so_far",
            minutes=minutes,
            time=current_time,
        )
    else:
        key = "saw_door" if planned_visit["by_door"] else key
        yield catalog.translate(
            key,
            start=format_clock_time(start),
            end=format_clock_time(planned_visit["end"]),
            minutes=minutes,
        )
    if planned_visit["outcome"] == Outcome.SHORT:
        key = "short_all_day" if planned_visit["all_day"] else "short"
        yield catalog.translate(key, minutes=planned_visit["planned_minutes"])
    if planned_visit["outcome"] == Outcome.LATE:
        yield catalog.translate("late", minutes=planned_visit["minutes_late"])
    if planned_visit["offered"]:
        yield catalog.translate("offered")


def _describe_overrides(catalog: MessageCatalog, planned_visit: Mapping[str, Any]) -> Iterator[str]:
    """Yield the sentences that give the current override and the one that it replaced."""
    if planned_visit["answer"] is not None:
        user = planned_visit["answered_by"]
        answer = catalog.translate(f"did_{planned_visit['answer']}")
        yield catalog.translate("by_user" if user else "by_hand", user=user, answer=answer)
    if planned_visit["previous_answer"] is not None:
        yield catalog.translate(
            "replaces", answer=catalog.translate(f"did_{planned_visit['previous_answer']}")
        )


def format_boolean(catalog: MessageCatalog, value: bool | None) -> str:
    """Return the translation of "yes" or "no", or an empty string for None."""
    return "" if value is None else catalog.translate("yes" if value else "no")


def get_planned_visit_notes(catalog: MessageCatalog, planned_visit: JsonObject) -> Iterator[str]:
    """Yield the notes for a serialized planned visit: evidence, flags and corrections."""
    is_probable = is_probably_kept(planned_visit)
    if is_probable:
        yield catalog.translate("probably_came")
    reason = planned_visit["reason"]
    if reason and not (is_probable and reason == UncertaintyReason.WEAK_EVIDENCE):
        yield catalog.translate(reason)
    yield from describe_door_interval(catalog, planned_visit)
    if planned_visit["outcome"] == Outcome.CANCELLED and not planned_visit["by_hand"]:
        yield catalog.translate("withdrawn")
    if name := planned_visit["recognised"]:
        yield catalog.translate("recognised", name=name)
    yield from (
        catalog.translate(flag)
        for flag in ("by_door", "estimated", "offered")
        if planned_visit[flag]
    )
    if planned_visit["stayed_on"]:
        yield catalog.translate("stayed_on", minutes=planned_visit["minutes"])
    if times := planned_visit["door_between"]:
        yield catalog.translate("door_between", times=", ".join(map(format_clock_time, times)))
    if first_outcome := planned_visit.get("first_outcome"):
        yield catalog.translate("first", outcome=catalog.translate(f"outcome_{first_outcome}"))
    for change in planned_visit["changes"]:
        parts = [catalog.translate(f"did_{change['kind']}"), change["name"], change["note"]]
        text = f"{_format_audit_info(catalog, change)}: {' · '.join(filter(None, parts))}"
        undone = change["undone"]
        yield (
            f"{text} ({catalog.translate('undone')}, {_format_audit_info(catalog, undone)})"
            if undone
            else text
        )


def get_visit_notes(catalog: MessageCatalog, visit: JsonObject) -> Iterator[str]:
    """Return the notes for a serialized unplanned visit."""
    after_call_note = visit["after_call"] and catalog.translate("after_call")
    device_name_note = visit["recognised"] and catalog.translate(
        "recognised", name=visit["recognised"]
    )
    return filter(None, (after_call_note, device_name_note, visit["name"], visit["note"]))


def _format_audit_info(catalog: MessageCatalog, audit_info: JsonObject) -> str:
    time_text = f"{catalog.format_date(audit_info['time'])} {format_clock_time(audit_info['time'])}"
    return f"{audit_info['user']}, {time_text}" if audit_info["user"] else time_text
