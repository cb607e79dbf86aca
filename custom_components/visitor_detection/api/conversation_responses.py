"""Build spoken responses from the visit log. Missing data is never reported as no visit."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

from homeassistant.util import dt as dt_util

from ..engine.engine import EngineStatus
from ..engine.intervals import sum_durations
from ..engine.planned_visits.models import Outcome, PlannedVisit
from ..engine.queries import MAX_PROCESSING_LAG
from ..engine.reporting.catalog import format_clock_time
from ..engine.reporting.messages import explain_outcome, format_headline
from ..engine.reporting.serializers import format_timestamp
from ..engine.units import DAY, Interval, JsonObject
from ..engine.visits.coverage import MIN_GAP_DURATION
from ..engine.visits.models import Visit
from ..runtime.serializers import ApiSerializer

_NO_VISIT_OUTCOMES = (Outcome.NOT_SEEN, Outcome.CANCELLED)


@dataclass(frozen=True)
class ResponseBuilder:
    """Builds the responses for one dwelling. Use it in the engine's thread."""

    serializer: ApiSerializer
    has_planned_visits: bool
    now: float

    @property
    def today(self) -> date:
        return _get_local_date(self.now)

    def describe_last_visit(self) -> str:
        return " ".join(self._generate_last_visit_sentences())

    def describe_planned_visits(self, day: date) -> str:
        """Return the outcomes of the planned visits on `day`, and the next one that is due.

        Without planned visits, the response describes the last visit instead.
        """
        if not self.has_planned_visits:
            return f"{self._translate('no_plans')} {self.describe_last_visit()}"
        start, end = _get_day_interval(day)
        planned_visits = self.serializer.engine.queries.get_planned_visits(start, end)
        if not planned_visits:
            sentence = self._translate("no_calls", day=self._format_day(start))
            return f"{sentence} {self.describe_last_visit()}"
        started = [
            planned_visit
            for planned_visit in planned_visits
            if planned_visit.window_start <= self.now
        ]
        sentences = [
            self._describe_planned_visit(planned_visit, include_date=day != self.today)
            for planned_visit in started
        ]
        if upcoming := [
            planned_visit
            for planned_visit in planned_visits
            if planned_visit not in started and not planned_visit.withdrawn
        ]:
            data = self.serializer.serialize_planned_visit(upcoming[0])
            sentences.append(
                self._translate(
                    "next_call", call=format_headline(self.serializer.translator.catalog, data)
                )
            )
        return " ".join(sentences) or self._translate("no_calls", day=self._format_day(start))

    def summarize_day(self, day: date) -> JsonObject:
        """Return the data of `day` for an LLM agent, which writes its own response."""
        start, end = _get_day_interval(day)
        period = self.serializer.serialize_period(start, end, self.now)
        keys = ("start", "end", "source", "planned", "name")
        return {
            "planned_visits": self.describe_planned_visits(day),
            "visits": [{key: visit.get(key) for key in keys} for visit in period["visits"]],
            "times_without_data": period["gaps"],
            "last_visit": self.describe_last_visit(),
        }

    def _generate_last_visit_sentences(self) -> Iterator[str]:
        """Yield the last visit, any later planned visit that may have taken place, and a caveat."""
        engine = self.serializer.engine
        visit = next(engine.queries.iter_visits_newest_first(), None)
        yield self._describe_visit(visit) if visit else self._translate("no_visit")
        since = visit.end_or_inf if visit else engine.queries.start_time or self.now - DAY
        if planned_visit := self._find_unmatched_planned_visit(since):
            yield self._describe_planned_visit(
                planned_visit, include_date=_get_local_date(planned_visit.start) != self.today
            )
        if since < self.now:
            unmonitored_seconds = sum_durations(
                engine.queries.get_unmonitored_intervals(since, self.now, self.now)
            )
            has_gaps = (
                engine.status is not EngineStatus.MONITORING
                or unmonitored_seconds >= MIN_GAP_DURATION
            )
            yield self._translate("gaps" if has_gaps else "can_miss")

    def _describe_visit(self, visit: Visit) -> str:
        engine = self.serializer.engine
        data = self.serializer.serialize_visit(visit, self.now)
        key = "entered" if engine.queries.has_user_times(visit) else "saw"
        times = {"day": self._format_day(visit.start), "start": format_clock_time(data["start"])}
        if visit.end is None:
            is_present = (
                engine.visitor_present and self.now - engine.next_frame_time < MAX_PROCESSING_LAG
            )
            status = self._translate("lasts" if is_present else "lost")
            return f"{self._translate(f'{key}_begin', **times)} {status}"
        end = format_clock_time(data["end"])
        if _get_local_date(visit.end) != _get_local_date(visit.start):
            end = f"{self._format_day(visit.end)}, {end}"
        return self._translate(key, **times, end=end)

    def _find_unmatched_planned_visit(self, since: float) -> PlannedVisit | None:
        """Return the latest planned visit after `since` that may have taken place unlogged."""
        queries = self.serializer.engine.queries
        planned_visits = (
            queries.get_planned_visits(since, self.now)
            if self.has_planned_visits and since < self.now
            else []
        )
        for planned_visit in reversed(planned_visits):
            result = queries.get_result(planned_visit)
            if (
                planned_visit.is_decided
                and not result.visit_ids
                and result.outcome not in _NO_VISIT_OUTCOMES
            ):
                return planned_visit
        return None

    def _describe_planned_visit(self, planned_visit: PlannedVisit, include_date: bool) -> str:
        catalog = self.serializer.translator.catalog
        data = self.serializer.serialize_planned_visit(planned_visit)
        return f"{format_headline(catalog, data, include_date)}: {explain_outcome(catalog, data)}"

    def _format_day(self, timestamp: float) -> str:
        """Return "today", "yesterday" or the date, with the year if it is 180 days away or more."""
        days_ago = (self.today - _get_local_date(timestamp)).days
        if days_ago in (0, 1):
            return self._translate("yesterday" if days_ago else "today")
        style = "date" if abs(days_ago) < 180 else "full_date"
        iso_time = format_timestamp(timestamp, self.serializer.engine.layout.time_zone)
        return self._translate(
            "on", date=self.serializer.translator.catalog.format_date(iso_time, style)
        )

    def _translate(self, key: str, **values: str) -> str:
        return self.serializer.translator.translate(f"voice_{key}", **values)


def _get_local_date(timestamp: float) -> date:
    return dt_util.as_local(dt_util.utc_from_timestamp(timestamp)).date()


def _get_day_interval(day: date) -> Interval:
    start_of_day = dt_util.start_of_local_day
    return start_of_day(day).timestamp(), start_of_day(day + timedelta(days=1)).timestamp()
