"""The state that the entities show. It is throttled, because each change is a recorder row."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice
import math

from ..engine.aggregates import PeriodTotals, Trend
from ..engine.detectors.base import Occupancy
from ..engine.detectors.baselines.hourly_measures import HourMeasures
from ..engine.discovery.sensor_quality import QualityAssessment
from ..engine.engine import Engine, EngineStatus
from ..engine.queries import MAX_PROCESSING_LAG
from ..engine.units import DAY, HOUR, MINUTE, JsonObject
from ..engine.visits.models import Visit
from ..permissions import ENTITY_STATE_PERMISSIONS
from .serializers import ApiSerializer

_FIRST_COUNT_DELAY = HOUR / 2
_COUNT_INTERVAL = 2 * HOUR
_PERCENT_STEP = 5
_PERCENT_JUMP = 20
_PERCENT_INTERVAL = 15 * MINUTE


@dataclass(frozen=True)
class Summary:
    """Aggregates of the visit log."""

    today: PeriodTotals
    week: PeriodTotals
    days_since_visit: int | None
    days_since_other_visit: int | None
    calls_since_other_visit: int
    trend: Trend
    last_visit: JsonObject | None
    ongoing: JsonObject | None
    ongoing_shown_until: float
    revision: int


@dataclass(frozen=True)
class Snapshot:
    """The current state of a dwelling."""

    status: EngineStatus
    training_needs: str | None
    training_hours_left: int | None
    present: bool | None
    occupancy: Occupancy | None
    empty_since: float | None
    percent: int | None
    hour: HourMeasures | None
    summary: Summary
    assessment: QualityAssessment | None
    is_resuming: bool
    """The status is `NO_DATA` only until the current minute has been processed."""


class SnapshotBuilder:
    """Builds snapshots of an engine, and reuses the parts that are still current."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._last: Snapshot | None = None
        self._summary_key: object = None
        self._percent_changed_at = 0.0

    def build(self, now: float, serializer: ApiSerializer, corrected: bool = False) -> Snapshot:
        """Return the snapshot at `now`. If `corrected`, the summary is rebuilt in any case."""
        engine = self._engine
        last = self._last
        status = engine.status
        training = engine.training_status
        is_current = abs(now - engine.next_frame_time) < MAX_PROCESSING_LAG
        if not is_current and status is EngineStatus.MONITORING:
            status = EngineStatus.NO_DATA
        is_resuming = is_current and status is EngineStatus.NO_DATA and engine.queries.is_resuming
        present = engine.visitor_present if is_current else None
        seconds_left = training.seconds_left if training else None
        summary_key = self._build_summary_key(now, status)
        can_reuse = summary_key == self._summary_key and not corrected
        self._summary_key = summary_key
        self._last = Snapshot(
            status,
            training.needs if training else None,
            None if seconds_left is None else math.ceil(seconds_left / HOUR),
            present,
            engine.occupancy if is_current else None,
            engine.empty_since if is_current else None,
            self._throttle_percent(now, engine.probability if is_current else None, present),
            engine.queries.latest_hourly_measures
            if is_current and status is not EngineStatus.PAUSED
            else None,
            last.summary if last and can_reuse else self._build_summary(now, status, serializer),
            engine.queries.get_sensor_quality(),
            is_resuming,
        )
        return self._last

    def _throttle_percent(
        self, now: float, probability: float | None, present: bool | None
    ) -> int | None:
        """Return the rounded probability, or the previous one if it is too soon to change it."""
        if probability is None:
            return None
        percent = _PERCENT_STEP * round(100 * probability / _PERCENT_STEP)
        last = self._last
        if last is not None and last.percent is not None and last.present == present:
            min_interval = (
                _PERCENT_INTERVAL if abs(percent - last.percent) >= _PERCENT_JUMP else HOUR
            )
            if percent == last.percent:
                return percent
            if abs(now - self._percent_changed_at) < min_interval:
                return last.percent
        self._percent_changed_at = now
        return percent

    def _build_summary_key(self, now: float, status: EngineStatus) -> object:
        """Return a value that changes whenever the summary must be rebuilt."""
        engine = self._engine
        ongoing = engine.queries.ongoing_visit
        newest_visits = islice(engine.queries.iter_visits_newest_first(), 3)
        hour = datetime.fromtimestamp(now, engine.layout.time_zone).hour, now // DAY
        counted_until = ongoing and (
            _compute_counted_until(ongoing, now),
            now // _FIRST_COUNT_DELAY,
        )
        return (
            hour,
            counted_until,
            status,
            [(visit.id, visit.start, visit.end, visit.source) for visit in newest_visits],
            engine.queries.planned_visits_revision,
        )

    def _build_summary(
        self, now: float, status: EngineStatus, serializer: ApiSerializer
    ) -> Summary:
        engine = self._engine
        queries = engine.queries
        serializer = serializer.with_permissions(ENTITY_STATE_PERMISSIONS)
        midnight = datetime.fromtimestamp(now, engine.layout.time_zone).replace(
            hour=0, minute=0, second=0, microsecond=0
        )
        ongoing = queries.ongoing_visit
        counted_until = _compute_counted_until(ongoing, now) if ongoing else now
        finished = next(
            (visit for visit in queries.iter_visits_newest_first() if visit.end is not None), None
        )
        is_unmonitored = status in (EngineStatus.NO_DATA, EngineStatus.PAUSED)
        return Summary(
            queries.compute_totals(midnight.timestamp(), now, counted_until),
            queries.compute_totals((midnight - timedelta(days=6)).timestamp(), now, counted_until),
            None if is_unmonitored else queries.count_days_since_visit(now),
            None if is_unmonitored else queries.count_days_since_visit(now, unplanned=True),
            queries.count_planned_since_unplanned_visit(),
            queries.compute_trend(midnight),
            serializer.serialize_visit(finished, now) if finished else None,
            self._serialize_ongoing(ongoing, counted_until, serializer) if ongoing else None,
            ongoing.start + DAY * ((now - ongoing.start) // DAY + 2) if ongoing else 0,
            engine.revision,
        )

    def _serialize_ongoing(
        self, visit: Visit, counted_until: float, serializer: ApiSerializer
    ) -> JsonObject:
        """Serialize the ongoing visit. A change of its reasons alone causes no update."""
        serialized = serializer.serialize_visit(
            visit, min(counted_until, visit.start + _FIRST_COUNT_DELAY)
        )
        previous = self._last.summary.ongoing if self._last else None
        field_names = ("visit_id", "start", "source", "duration", "planned", "name", "note")
        return (
            previous
            if previous and all(previous.get(f) == serialized.get(f) for f in field_names)
            else serialized
        )


def _compute_counted_until(visit: Visit, now: float) -> float:
    """Return the end of the counted part of an ongoing visit: 0, 30 min, then 2 h steps."""
    duration = max(0.0, now - visit.start)
    if duration >= _COUNT_INTERVAL:
        return visit.start + duration // _COUNT_INTERVAL * _COUNT_INTERVAL
    return visit.start + _FIRST_COUNT_DELAY * (duration >= _FIRST_COUNT_DELAY)


def get_status_reason(snapshot: Snapshot, sensors_down: bool) -> str | None:
    """Return the translation key of the reason for the status, or None if it needs none."""
    match snapshot.status:
        case EngineStatus.MONITORING:
            return None
        case EngineStatus.TRAINING:
            return snapshot.training_needs
        case EngineStatus.NO_DATA if snapshot.is_resuming:
            return None
        case EngineStatus.NO_DATA:
            return "sensors" if sensors_down else "silence"
        case _:
            return snapshot.status.value
