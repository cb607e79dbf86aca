"""Passes a home's diary, answers and planned visits to the engine during a replay."""

from bisect import bisect_left
from collections import deque
from collections.abc import Sequence
from datetime import datetime, time, timedelta, tzinfo
import math

from visitor_detection.engine.engine import Engine
from visitor_detection.engine.planned_visits.calendar_sync import CalendarSnapshot
from visitor_detection.engine.planned_visits.models import MAX_PLANNED_DURATION, Tolerances
from visitor_detection.engine.preprocessing.bursts import LOOKAHEAD
from visitor_detection.engine.reporting.serializers import format_timestamp
from visitor_detection.engine.units import DAY, MINUTE, Interval
from visitor_detection.engine.visits.corrections import AuditInfo, CorrectionError, Origin
from visitor_detection.engine.visits.questions import QuestionAnswer

from .errors import InputError
from .readers.intervals import Answer

_REVIEW_INTERVAL = 2 * MINUTE
_CALENDAR_ID = "plans.csv"


def get_day_end(end: float, time_zone: tzinfo) -> float:
    """Return the first local midnight at or after `end`."""
    date = datetime.fromtimestamp(end - 0.001, time_zone).date()
    return datetime.combine(date + timedelta(days=1), time(), time_zone).timestamp()


class DiaryFeeder:
    """Enters a diary as corrections, each day's entries at the end of that day."""

    def __init__(self, engine: Engine, diary: Sequence[Interval], start: float) -> None:
        self._engine = engine
        self._labelled_until = start
        self._entries = deque(diary)

    def get_next_update(self) -> float:
        """Return when the next entry is due, or infinity."""
        if not self._entries:
            return math.inf
        return get_day_end(self._entries[0][1], self._engine.layout.time_zone)

    def update(self, now: float) -> None:
        """Enter the visits that are due by `now`, and label the time between them as alone."""
        while self._entries and (day_end := self.get_next_update()) <= now:
            visits = []
            while self._entries and self._entries[0][1] <= day_end:
                visits.append(self._entries.popleft())
            end = min(self._entries[0][0] if self._entries else math.inf, day_end)
            with self._engine.open_editor(AuditInfo(day_end, Origin.DIARY)) as editor:
                editor.import_labels(visits, self._labelled_until, end)
            self._labelled_until = end


class AnswerFeeder:
    """Enters each answer at the end of the day of its interval."""

    def __init__(self, engine: Engine, answers: Sequence[Answer]) -> None:
        self._engine = engine
        self._answers = deque(sorted(answers, key=lambda answer: answer.end))

    def get_next_update(self) -> float:
        """Return when the next answer is due, or infinity."""
        if not self._answers:
            return math.inf
        return get_day_end(self._answers[0].end, self._engine.layout.time_zone)

    def update(self, now: float) -> None:
        """Enter the answers that are due by `now`. Raises InputError if the engine rejects one."""
        while self._answers and (day_end := self.get_next_update()) <= now:
            start, end, is_visit = self._answers.popleft()
            answer = QuestionAnswer.YES if is_visit else QuestionAnswer.NO
            try:
                with self._engine.open_editor(AuditInfo(day_end, Origin.DIARY)) as editor:
                    editor.answer_interval(start, end, answer)
            except CorrectionError as error:
                start_text = format_timestamp(start, self._engine.layout.time_zone)
                raise InputError(
                    f"answers.csv: cannot apply the answer that starts at {start_text}: {error}"
                ) from None


class CalendarFeeder:
    """Syncs the planned visits up to two days ahead, and has each decided when it is due."""

    def __init__(self, engine: Engine, plans: Sequence[Interval], start: float) -> None:
        self._engine = engine
        self._plans = sorted(plans)
        self._next_sync_time = start if plans else math.inf
        if plans:
            engine.set_calendars([_CALENDAR_ID], start)

    def get_next_update(self, now: float) -> float:
        """Return when to call `update`: at a deadline, and periodically while one is pending."""
        next_review = (now // _REVIEW_INTERVAL + 1) * _REVIEW_INTERVAL
        review_times = [
            plan.start if plan.start > now else next_review
            for plan in self._engine.queries.get_planned_visits(now - 2 * DAY, now + DAY)
            if not plan.is_decided
        ]
        return min(
            self._next_sync_time - LOOKAHEAD, self._engine.get_next_deadline(), *review_times
        )

    def update(self, now: float) -> None:
        """Sync the calendar once a day, and update the outcomes."""
        snapshot = None
        if now >= self._next_sync_time:
            start = self._next_sync_time
            end = now + 2 * DAY
            self._next_sync_time = now + DAY
            first_index = bisect_left(self._plans, (start - MAX_PLANNED_DURATION,))
            end_index = bisect_left(self._plans, (end,))
            planned_visits = [
                Tolerances().create_planned_visit(_CALENDAR_ID, *interval, "")
                for interval in self._plans[first_index:end_index]
            ]
            snapshot = CalendarSnapshot(start, end, planned_visits)
        if self._engine.update_outcomes(now) or snapshot:
            self._engine.sync_calendar(_CALENDAR_ID, snapshot, now)
