"""Serializes the card's views: the overview, the days, and the details of a visit."""

from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta, tzinfo
import math
from operator import itemgetter

from ..engine.detectors.baselines.hourly_measures import Measure
from ..engine.engine import EngineStatus
from ..engine.intervals import sum_durations
from ..engine.planned_visits.models import Outcome, PlannedVisit
from ..engine.planned_visits.overrides import Override, OverrideType
from ..engine.queries import MAX_PROCESSING_LAG, VisitQueries
from ..engine.reporting.messages import explain_outcome
from ..engine.reporting.serializers import get_visit_name
from ..engine.units import DAY, HOUR, JsonObject
from ..engine.visits.corrections import Correction, CorrectionType
from ..engine.visits.coverage import MIN_GAP_DURATION
from ..engine.visits.models import Visit
from ..engine.visits.questions import QUESTION_LIFETIME, QuestionAnswer
from ..permissions import ReadPermissions
from ..runtime.serializers import ApiSerializer
from ..runtime.snapshot import Snapshot, get_status_reason
from ..runtime.worker import iterate_cooperatively, yield_to_loop


@dataclass(frozen=True)
class ViewContext:
    """The context of one card request. Use it in the engine's thread.

    Days and weeks are those of `time_zone`.
    """

    serializer: ApiSerializer
    time_zone: tzinfo
    now: float

    @property
    def queries(self) -> VisitQueries:
        return self.serializer.engine.queries

    @property
    def permissions(self) -> ReadPermissions:
        return self.serializer.permissions

    @property
    def today(self) -> date:
        return datetime.fromtimestamp(self.now, self.time_zone).date()

    @property
    def empty_since(self) -> float | None:
        """The start of the ongoing absence, or None if there is none or processing is behind."""
        is_current = self.now - self.queries.processed_until <= MAX_PROCESSING_LAG
        return self.serializer.engine.empty_since if is_current else None

    def get_day_start(self, day: date) -> float:
        return datetime.combine(day, time.min, self.time_zone).timestamp()

    def serialize_visit(self, visit: Visit) -> JsonObject:
        return self.serializer.serialize_visit(visit, self.now) | {
            "entered": self.queries.has_user_times(visit),
            "named_by_hand": bool(visit.name),
            "provisional": visit.may_resume,
        }

    def get_removed_visits(self, start: float = -math.inf, end: float = math.inf) -> list[Visit]:
        """Return the visits that can be restored. One rejected while ongoing ends at that time."""
        visits = [
            replace(
                visit,
                end=min([visit.end or self.now, *self._get_rejection_times(visit)]),
                may_resume=False,
            )
            for visit in self.queries.get_restorable_visits(start, end)
        ]
        visits += self.queries.get_undone_additions(start, end)
        return [visit for visit in visits if visit.end_or_inf > start]

    def serialize_removed_visit(self, visit: Visit) -> JsonObject:
        is_undone = not (visit.withdrawn or self._get_rejection_times(visit))
        return self.serialize_visit(visit) | {"rejected": True, "undone": is_undone}

    def _get_rejection_times(self, visit: Visit) -> list[float]:
        return [
            correction.created.time
            for correction in self.queries.get_visit_corrections(visit.id)
            if correction.kind is CorrectionType.REJECT and not correction.undone
        ]

    def has_data_before(self, start: float) -> bool:
        """Return whether monitoring or any visit began before `start`."""
        return 0 < self.queries.start_time < start or any(
            visit.start < start for visit in self.queries.iter_visits_newest_first()
        )

    def get_door_openings(self, start: float, end: float) -> list[float] | None:
        """Return the opening times, or None if there is no door or the user may not read it."""
        has_doors = self.serializer.engine.layout.doors and self.permissions.doors
        return self.queries.get_door_openings(start, end) if has_doors else None


ANSWER_PROMPT_DURATION = 7 * DAY
"""Seconds for which the card asks the user to resolve an uncertain outcome."""
_OUTCOMES_NEEDING_ANSWER = (Outcome.NOT_SEEN, Outcome.UNSURE, Outcome.NO_DATA)


def _get_planned_visits(view: ViewContext, start: float, end: float) -> list[PlannedVisit]:
    return view.queries.get_planned_visits(start, end) if view.permissions.planned_visits else []


def serialize_planned_visit(view: ViewContext, planned_visit: PlannedVisit) -> JsonObject:
    """Return the public fields, the all-day dates and the translated reason for uncertainty."""
    data = view.serializer.serialize_planned_visit(planned_visit)
    catalog = view.serializer.translator.catalog
    reason_key = data["reason"] or ("by_door" if data["by_door"] else None)
    return data | {
        "days": _get_all_day_dates(view, planned_visit),
        "explanation": explain_outcome(catalog, data),
        "doubt": reason_key and catalog.translate(reason_key),
    }


def get_planned_visits_on_day(view: ViewContext, day: date) -> list[JsonObject]:
    """Return the planned visits that overlap `day`. All-day ones keep their dates in any zone."""
    start = view.get_day_start(day)
    end = view.get_day_start(day + timedelta(days=1))

    def is_on_day(planned_visit: PlannedVisit) -> bool:
        if days := _get_all_day_dates(view, planned_visit):
            return days[0] <= day <= days[1]
        return planned_visit.start < end and start < planned_visit.end

    candidates = _get_planned_visits(view, start - DAY, end + DAY)
    return [
        serialize_planned_visit(view, planned_visit)
        for planned_visit in candidates
        if is_on_day(planned_visit)
    ]


def get_unanswered_planned_visits(view: ViewContext) -> list[JsonObject]:
    """Return the recent planned visits that need a user's answer, newest first."""
    planned_visits = _get_planned_visits(view, view.now - ANSWER_PROMPT_DURATION, view.now)
    serialized = (
        serialize_planned_visit(view, planned_visit)
        for planned_visit in iterate_cooperatively(reversed(planned_visits))
    )
    return [
        data
        for data in serialized
        if (data["outcome"] in _OUTCOMES_NEEDING_ANSWER or data["offered"])
        and not data["by_hand"]
        and data["answer"] != OverrideType.DONT_KNOW
    ]


def _get_all_day_dates(view: ViewContext, planned_visit: PlannedVisit) -> tuple[date, date] | None:
    """Return the first and last date of an all-day planned visit, or None for a timed one."""
    if not planned_visit.all_day:
        return None
    time_zone = view.serializer.engine.layout.time_zone
    first, last = (
        datetime.fromtimestamp(time, time_zone).date()
        for time in (planned_visit.start, planned_visit.end - 1)
    )
    return first, last


WEEK_COUNT = 8


def serialize_overview(view: ViewContext, first_weekday: int) -> JsonObject:
    latest = next(view.queries.iter_visits_newest_first(), None)
    return {
        "latest": latest and view.serialize_visit(latest),
        "unanswered": get_unanswered_planned_visits(view),
        "weeks": _serialize_weeks(view, first_weekday),
        "out_since": view.empty_since if view.permissions.absences else None,
        "resident_count": view.serializer.engine.layout.resident_count,
        **_serialize_questions(view),
    }


ANSWER_UNDO_DURATION = HOUR
"""Seconds for which the card shows the latest answer to a question, so that it can be undone."""
_ANSWERS_BY_CORRECTION_TYPE: dict[CorrectionType | OverrideType, QuestionAnswer] = {
    CorrectionType.REJECT: QuestionAnswer.NO,
    CorrectionType.ALONE: QuestionAnswer.NO,
    CorrectionType.DONT_KNOW: QuestionAnswer.DONT_KNOW,
}
"""Every other correction that closes a question means `YES`."""


def _serialize_questions(view: ViewContext) -> JsonObject:
    """Return the open questions, newest first, and the latest answer if it is recent."""
    open_questions = []
    answers = []
    for question in reversed(view.queries.get_questions(view.now - QUESTION_LIFETIME)):
        data = {"question_id": question.id, "start": question.start, "end": question.end}
        if (correction := view.queries.get_answer(question)) is None:
            open_questions.append(data)
        elif view.now - correction.created.time < ANSWER_UNDO_DURATION:
            answer = _ANSWERS_BY_CORRECTION_TYPE.get(correction.kind, QuestionAnswer.YES)
            answers.append(
                (correction.created.time, data | {"answer": answer, "correction_id": correction.id})
            )
    return {
        "questions": open_questions,
        "last_answer": max(answers, key=itemgetter(0))[1] if answers else None,
    }


def get_failed_sources(view: ViewContext, live_keys: Container[str]) -> dict[str, bool]:
    """Return the keys of stuck or unavailable sensors, and whether the user may read each.

    The sources in `live_keys` have a current state, which the engine may not have processed yet
    after a restart.
    """
    layout = view.serializer.engine.layout
    permissions = view.permissions
    health = view.queries.get_source_health()
    is_readable = {
        key: room.name in permissions.rooms for room in layout.rooms for key in room.sensors
    }
    is_readable |= dict.fromkeys(layout.doors, permissions.doors)
    return {
        key: readable_by_user
        for key, readable_by_user in is_readable.items()
        if health[key].stuck or not (health[key].available or key in live_keys)
    }


def get_advice_key(
    snapshot: Snapshot | None, catching_up: bool, has_failed_sources: bool
) -> str | None:
    """Return the translation key for why detection is not running. No `snapshot` means failure."""
    if snapshot is None:
        return "failed"
    is_starting = catching_up or snapshot.is_resuming
    if is_starting and snapshot.status not in (EngineStatus.MONITORING, EngineStatus.PAUSED):
        return "starting"
    return get_status_reason(snapshot, has_failed_sources)


def _serialize_weeks(view: ViewContext, first_weekday: int) -> list[JsonObject]:
    """Return each week's visit time in seconds, oldest first. It is None if data is too sparse."""
    today = view.today
    now = view.now
    this_week = today - timedelta(days=(today.weekday() - first_weekday) % 7)
    weeks: list[JsonObject] = []
    for weeks_ago in reversed(range(WEEK_COUNT)):
        day = this_week - timedelta(weeks=weeks_ago)
        start = view.get_day_start(day)
        end = view.get_day_start(day + timedelta(weeks=1))
        totals = view.queries.compute_totals(start, now, now, end)
        elapsed_seconds = max(0.0, min(end, view.queries.get_reportable_end(now)) - start)
        monitored_seconds = elapsed_seconds - sum_durations(
            view.queries.get_unmonitored_intervals(start, end, now)
        )
        if weeks or monitored_seconds > 0 or totals.all.count:
            weeks.append(
                {
                    "date": day.isoformat(),
                    "company": totals.all.seconds,
                    "planned": totals.planned.seconds or 0,
                    "missing_share": 1 - monitored_seconds / elapsed_seconds
                    if elapsed_seconds
                    else 1,
                }
            )
    return weeks


_ONE_DAY = timedelta(days=1)
_PLANNED_VISIT_SUMMARY_KEYS = (
    "call_id",
    "summary",
    "planned_start",
    "days",
    "outcome",
    "answer",
    "offered",
    "by_hand",
)


def serialize_day(view: ViewContext, day: date, measure: Measure) -> JsonObject:
    """Return the timeline and the lists of `day`.

    `gaps` are the intervals without sensor data. `unwatched` also includes those in which detection
    did not run.
    """
    queries = view.queries
    permissions = view.permissions
    start = view.get_day_start(day)
    end = view.get_day_start(day + _ONE_DAY)
    processed_until = max(start, min(end, queries.get_reportable_end(view.now)))
    all_rooms = view.serializer.engine.layout.rooms
    rooms = [room for room in all_rooms if room.name in permissions.rooms]
    rings = (
        queries.get_rings_without_visit(start, end)
        if permissions.doorbells and permissions.doors
        else []
    )
    return {
        "date": day.isoformat(),
        "start": start,
        "end": end,
        "through": processed_until,
        "has_earlier": view.has_data_before(start),
        "visits": [view.serialize_visit(visit) for visit in queries.get_visits(start, end)],
        "rejected": list(map(view.serialize_removed_visit, view.get_removed_visits(start, end))),
        "calls": get_planned_visits_on_day(view, day),
        "callers": [ring._asdict() for ring in rings],
        "outings": _get_absences(view, start, processed_until) if permissions.absences else [],
        "gaps": queries.get_unobserved_intervals(start, processed_until),
        "unwatched": queries.get_unmonitored_intervals(start, end, view.now),
        "incomplete": _is_incomplete(view, start, end),
        "openings": view.get_door_openings(start, end),
        "rooms": [
            {"name": room.name, "activity": queries.get_room_activity(room.code, start, end)}
            for room in rooms
        ],
        "hidden": len(rooms) < len(all_rooms) or not permissions.doors,
        "entropy": _serialize_entropy(view, measure, start, end) if permissions.entropy else None,
    }


def _get_absences(
    view: ViewContext, start: float, processed_until: float
) -> list[tuple[float, float | None]]:
    """Return the absences that overlap `start` to `processed_until`. An ongoing one has no end."""
    finished = view.queries.get_absences(start, processed_until)
    empty_since = view.empty_since
    if empty_since is None or empty_since >= processed_until:
        return [*finished]
    return [*finished, (empty_since, None)]


def _is_incomplete(view: ViewContext, start: float, end: float) -> bool:
    return (
        sum_durations(view.queries.get_unmonitored_intervals(start, end, view.now))
        >= MIN_GAP_DURATION
    )


def _serialize_entropy(
    view: ViewContext, measure: Measure, start: float, end: float
) -> list[JsonObject]:
    return [
        {
            "start": hour.start,
            "value": hour.values[measure],
            "threshold": hour.thresholds.get(measure),
        }
        for hour in view.queries.hourly_measures
        if start - HOUR < hour.start < end
    ]


def serialize_days(view: ViewContext, first_day: date, day_count: int) -> JsonObject:
    """Return summaries of `day_count` days from `first_day`, and their totals.

    A visit or planned visit is listed on each day that it overlaps, and is counted once.
    """
    days = [
        _summarize_day(view, first_day + day_index * _ONE_DAY) for day_index in range(day_count)
    ]
    planned_visits = {
        planned_visit["call_id"]: planned_visit for day in days for planned_visit in day["calls"]
    }.values()
    return {
        "days": days,
        "has_earlier": view.has_data_before(view.get_day_start(first_day)),
        "outcomes": Counter(planned_visit["outcome"] for planned_visit in planned_visits),
        "by_hand": sum(planned_visit["by_hand"] for planned_visit in planned_visits),
        "other_visits": len({visit["visit_id"] for day in days for visit in day["visits"]}),
    }


def _summarize_day(view: ViewContext, day: date) -> JsonObject:
    yield_to_loop()
    start = view.get_day_start(day)
    end = view.get_day_start(day + _ONE_DAY)
    return {
        "date": day.isoformat(),
        "future": day > view.today,
        "incomplete": _is_incomplete(view, start, end),
        "calls": [
            {key: planned_visit[key] for key in _PLANNED_VISIT_SUMMARY_KEYS}
            for planned_visit in get_planned_visits_on_day(view, day)
        ],
        "visits": list(_get_unplanned_visits(view, start, end)),
    }


def _get_unplanned_visits(view: ViewContext, start: float, end: float) -> Iterator[JsonObject]:
    """Yield the unplanned visits, and the remainders of visits that overran a planned one."""
    for visit in view.queries.get_visits(start, end):
        visit_interval = (visit.start, visit.end_or_inf)
        interval = (
            view.queries.get_unplanned_interval(visit)
            if view.permissions.planned_visits
            else visit_interval
        )
        if interval and interval[0] < end:
            name = get_visit_name(visit, include_device_names=view.permissions.device_names)
            yield {"visit_id": visit.id, "start": interval[0], "end": visit.end, "name": name}


CONTEXT_MARGIN = 3 * HOUR


def serialize_visit_details(view: ViewContext, visit_id: str) -> JsonObject:
    """Return a visit with its planned visit, nearby openings and corrections, or {} if unknown."""
    queries = view.queries
    serializer = view.serializer
    if visit := queries.get_visit(visit_id):
        data = view.serialize_visit(visit) | {"rejected": False}
    elif visit := next((item for item in view.get_removed_visits() if item.id == visit_id), None):
        data = view.serialize_removed_visit(visit)
    else:
        return {}
    planned_visit = (
        queries.get_matched_planned_visit(visit) if view.permissions.planned_visits else None
    )
    return {
        "visit": data,
        "calls": [serialize_planned_visit(view, planned_visit)] if planned_visit else [],
        "openings": view.get_door_openings(
            visit.start - CONTEXT_MARGIN, (visit.end or view.now) + CONTEXT_MARGIN
        ),
        "corrections": list(
            map(serializer.records.serialize_change, queries.get_visit_corrections(visit_id))
        ),
    }


def serialize_planned_visit_details(view: ViewContext, call_id: str) -> JsonObject:
    """Return a planned visit with nearby visits, openings and corrections, or {} if unknown."""
    queries = view.queries
    serializer = view.serializer
    if (
        not view.permissions.planned_visits
        or (planned_visit := queries.get_planned_visit(call_id)) is None
    ):
        return {}
    data = serialize_planned_visit(view, planned_visit)
    start = planned_visit.start - CONTEXT_MARGIN
    end = planned_visit.end + CONTEXT_MARGIN
    changes: list[Override | Correction] = [
        *queries.get_overrides(call_id),
        *queries.get_visit_corrections(data["visit_id"] or ""),
    ]
    changes.sort(key=lambda change: change.created.time)
    return {
        "call": data | {"due": view.now >= planned_visit.window_start},
        "visits": [view.serialize_visit(visit) for visit in queries.get_visits(start, end)],
        "openings": view.get_door_openings(start, end),
        "corrections": list(map(serializer.records.serialize_change, changes)),
    }
