"""All uses of the recorder's private API, for operations that have no public equivalent.

Import this module lazily, so that a change in Home Assistant cannot prevent the integration from
loading.
"""

import asyncio
from dataclasses import dataclass, field
from datetime import timedelta
import math
from typing import Any, override

from homeassistant.components.recorder import purge
from homeassistant.components.recorder.core import Recorder
from homeassistant.components.recorder.db_schema import (
    EventData,
    Events,
    EventTypes,
    RecorderRuns,
    StateAttributes,
    States,
    StatesMeta,
    Statistics,
    StatisticsMeta,
    StatisticsShortTerm,
)
from homeassistant.components.recorder.models import process_timestamp
from homeassistant.components.recorder.statistics import get_short_term_statistics_run_cache
from homeassistant.components.recorder.tasks import RecorderTask, SynchronizeTask
from homeassistant.const import EVENT_CALL_SERVICE, STATE_UNKNOWN
from homeassistant.core import HomeAssistant
from homeassistant.helpers.recorder import get_instance, session_scope
from homeassistant.util import dt as dt_util
from homeassistant.util.collection import chunked_or_all
from sqlalchemy import bindparam, delete, func, select, update
from sqlalchemy.orm import Session

from ..const import EVENT, EVENT_NOTIFICATION_ACTION
from ..engine.erasure import ErasedRange
from ..engine.units import HOUR, MINUTE, Interval

_TASK_TIMEOUT = 60
_EVENT_AUTOMATION_TRIGGERED = "automation_triggered"
_MIN_OUTAGE_DURATION = 30 * MINUTE
_ACTIVITY_WINDOW = 15 * MINUTE
_ACTIVITY_WINDOW_COUNT = 8
_LAST_UPDATED = States.last_updated_ts

_PRESENCE_KEYS = ("occupancy", "probability")
"""The sensors that show a visit without its id, until the detector has seen its end."""
_ENTROPY_KEYS = ("shannon_entropy", "permutation_entropy", "multiscale_entropy")
"""The sensors that show the value of an hour during the following hour."""
_MAX_DETECTION_DELAY = 2 * HOUR
_STATE_WRITE_MARGIN = 1
"""Seconds within which the states of all entities are written after one update."""


def read_shutdowns(hass: HomeAssistant, start: float, end: float) -> tuple[float, list[float]]:
    """Return the time of the oldest state, and the sorted shutdown times in the interval."""
    with session_scope(hass=hass, read_only=True) as session:
        oldest_time = session.scalar(select(func.min(_LAST_UPDATED))) or end
        shutdowns = []
        clean_end = 0.0
        for run in session.scalars(select(RecorderRuns).order_by(RecorderRuns.start)).all():
            run_start = process_timestamp(run.start).timestamp()
            if start < run_start <= end:
                # After a crash, the last state of any entity is the best estimate.
                last_time = session.scalar(
                    select(func.max(_LAST_UPDATED)).where(run_start > _LAST_UPDATED)
                )
                shutdowns.append(max(start, clean_end, last_time or start))
            is_clean = not run.closed_incorrect
            clean_end = process_timestamp(run.end).timestamp() if is_clean and run.end else 0.0
    return oldest_time, sorted(shutdowns)


def find_outages(
    hass: HomeAssistant, entity_ids: list[str], start: float, end: float, is_stalled: bool
) -> list[Interval]:
    """Return the intervals without any state that follow steady activity of other entities.

    Activity of `entity_ids` does not count. If `is_stalled`, all time after the last state is an
    outage.
    """
    with session_scope(hass=hass, read_only=True) as session:
        own_ids = select(StatesMeta.metadata_id).where(StatesMeta.entity_id.in_(entity_ids))
        other_states = select(States.state_id).where(States.metadata_id.not_in(own_ids)).limit(1)

        def was_active_before(time: float) -> bool:
            window_ends = (time - i * _ACTIVITY_WINDOW for i in range(_ACTIVITY_WINDOW_COUNT))
            return all(
                session.scalar(other_states.where(_LAST_UPDATED.between(t - _ACTIVITY_WINDOW, t)))
                for t in window_ends
            )

        # Building a statement costs more than running it, and this one runs for each half hour.
        last_update = select(func.max(_LAST_UPDATED)).where(bindparam("horizon") >= _LAST_UPDATED)
        connection = session.connection()
        outages = []
        time = start
        while time < end:
            horizon = min(end, time + _MIN_OUTAGE_DURATION)
            last_time = connection.scalar(last_update, {"horizon": horizon}) or 0.0
            if last_time > time:
                time = last_time
                continue
            next_time = session.scalar(
                select(func.min(_LAST_UPDATED)).where(horizon < _LAST_UPDATED)
            )
            outage_end = min(end, next_time or end)
            is_long = outage_end - last_time >= _MIN_OUTAGE_DURATION
            if (is_stalled and not next_time) or (is_long and was_active_before(last_time)):
                outages.append((time, outage_end))
            time = outage_end
    return outages


@dataclass(slots=True)
class EraseTask(RecorderTask):
    """Erases an interval, and the later rows that describe it, in the recorder's thread."""

    device_id: str
    entity_keys: dict[str, str | None]
    """The translation key of each of the device's entities, by entity id."""
    automation_ids: set[str]
    erased: ErasedRange
    now: float
    succeeded: bool = False
    context_ids: set[bytes] = field(default_factory=set)
    """The contexts of the erased rows, which identify the automation runs that they triggered."""
    newest_state_ids: dict[str, int] = field(default_factory=dict)
    """By entity id, the row that takes the place of an erased newest row."""

    async def async_run(self, hass: HomeAssistant) -> bool:
        """Queue the task, and return whether it succeeded within `_TASK_TIMEOUT` seconds."""
        recorder = get_instance(hass)
        finished = hass.loop.create_future()
        recorder.queue_task(self)
        recorder.queue_task(SynchronizeTask(finished))
        await asyncio.wait([finished], timeout=_TASK_TIMEOUT)
        return self.succeeded

    @override
    def run(self, instance: Recorder) -> None:
        with session_scope(session=instance.get_session()) as session:
            detection_end = self._find_detection_end(session)
            for entity_id, key in self.entity_keys.items():
                end = self._get_erase_end(key, detection_end)
                # An entropy sensor is updated within a minute after the hour.
                margin = MINUTE if key in _ENTROPY_KEYS else 0
                self._erase_states(instance, session, entity_id, min(self.now, end + margin))
            run_context_ids = self._erase_events(instance, session)
            for entity_id in self.automation_ids:
                self._erase_automation_states(instance, session, entity_id, run_context_ids)
            self._erase_statistics(instance, session, detection_end)
        # The recorder links an entity's next state to this id.
        instance.states_manager._last_committed_id.update(self.newest_state_ids)  # noqa: SLF001
        self.succeeded = True

    def _mentions_erased_id(self, json_text: str | None) -> bool:
        return any(f'{id_}"' in (json_text or "") for id_ in self.erased.visit_ids)

    def _query_states(self, session: Session, entity_id: str) -> list[Any]:
        """Return the `(States, attributes JSON)` rows from the interval's start on, in order."""
        query = (
            select(States, StateAttributes.shared_attrs)
            .join(StatesMeta, States.metadata_id == StatesMeta.metadata_id)
            .outerjoin(StateAttributes, States.attributes_id == StateAttributes.attributes_id)
            .where(StatesMeta.entity_id == entity_id, self.erased.start <= _LAST_UPDATED)
            .order_by(_LAST_UPDATED, States.state_id)
        )
        return list(session.execute(query))

    def _find_detection_end(self, session: Session) -> float:
        """Return when the erased visits were first shown as ended, at least the interval's end."""
        end = self.erased.end
        for entity_id, key in self.entity_keys.items():
            if key != "last_visit":
                continue
            first_mentions = {
                visit_id: state.last_updated_ts
                for state, attributes in reversed(self._query_states(session, entity_id))
                for visit_id in self.erased.visit_ids
                if f'{visit_id}"' in (attributes or "")
            }
            limit = self.erased.end + _MAX_DETECTION_DELAY
            times = (time + _STATE_WRITE_MARGIN for time in first_mentions.values() if time < limit)
            end = max([end, *times])
        return end

    def _get_erase_end(self, key: str | None, detection_end: float) -> float:
        """Return until when the entity with the translation `key` describes the interval."""
        if key in _ENTROPY_KEYS:
            return _ceil_to_hour(self.erased.end) + HOUR
        return detection_end if key in _PRESENCE_KEYS else self.erased.end

    def _erase_states(
        self, instance: Recorder, session: Session, entity_id: str, end: float
    ) -> None:
        """Replace the states up to `end` by a gap, and blank later ones that mention its visits."""
        rows = self._query_states(session, entity_id)
        inside = [row for row in rows if row[0].last_updated_ts <= end]
        deleted = [state for state, _ in inside]
        later = rows[len(inside) :]
        blanked = [state for state, attributes in later if self._mentions_erased_id(attributes)]
        attributes_ids = {state.attributes_id for state in (*deleted, *blanked)} - {None}
        self.context_ids.update(state.context_id_bin for state in (*deleted, *blanked))
        last_marker = self._add_gap_markers(session, entity_id, inside[-1] if inside else None, end)
        if deleted:
            self._relink_state(entity_id, later[0][0] if later else None, last_marker)
        for state in blanked:
            state.state = STATE_UNKNOWN
            state.attributes_id = None
            state.old_state_id = None
        _purge_states(instance, session, deleted, attributes_ids)

    def _query_previous_state(self, session: Session, entity_id: str) -> States | None:
        metadata_id = select(StatesMeta.metadata_id).where(StatesMeta.entity_id == entity_id)
        return session.scalar(
            select(States)
            .where(States.metadata_id == metadata_id.scalar_subquery())
            .where(self.erased.start > _LAST_UPDATED)
            .order_by(_LAST_UPDATED.desc(), States.state_id.desc())
            .limit(1)
        )

    def _add_gap_markers(
        self, session: Session, entity_id: str, last_inside: Any, end: float
    ) -> States | None:
        """Add an `unknown` row at the start, and restore the state at `end`. Return the last row.

        History draws each state until the next row, so a gap needs a row at both ends.
        """
        last_state, attributes = last_inside or (
            self._query_previous_state(session, entity_id),
            None,
        )
        if last_state is None:
            return None
        common = {"metadata_id": last_state.metadata_id, "origin_idx": 0}
        markers = [States(**common, state=STATE_UNKNOWN, last_updated_ts=self.erased.start)]
        # The state of an event entity is the time of its last event.
        is_erased_event = last_inside and entity_id.startswith("event.")
        if not (is_erased_event or self._mentions_erased_id(attributes)):
            restored = {"state": last_state.state, "attributes_id": last_state.attributes_id}
            markers.append(States(**common, **restored, last_updated_ts=end))
        session.add_all(markers)
        session.flush()
        return markers[-1]

    def _relink_state(
        self, entity_id: str, next_state: States | None, previous: States | None
    ) -> None:
        """Make `previous` the old state of `next_state`, or of the next state to be recorded.

        The logbook omits a state that has no old state.
        """
        if previous is None:
            return
        if next_state is None:
            self.newest_state_ids[entity_id] = previous.state_id
        else:
            next_state.old_state_id = previous.state_id

    def _erase_automation_states(
        self, instance: Recorder, session: Session, entity_id: str, run_context_ids: set[bytes]
    ) -> None:
        """Delete an automation's states in the interval, and those written by erased runs."""
        previous = self._query_previous_state(session, entity_id)
        deleted = []
        for state, _ in self._query_states(session, entity_id):
            if state.last_updated_ts <= self.erased.end or state.context_id_bin in run_context_ids:
                deleted.append(state)
            else:
                self._relink_state(entity_id, state, previous)
                previous = state
        self._relink_state(entity_id, None, previous)
        _purge_states(instance, session, deleted, {s.attributes_id for s in deleted} - {None})

    def _erase_events(self, instance: Recorder, session: Session) -> set[bytes]:
        """Delete the events about the interval. Return the contexts of erased automation runs."""
        event_types = (
            EVENT,
            EVENT_CALL_SERVICE,
            EVENT_NOTIFICATION_ACTION,
            _EVENT_AUTOMATION_TRIGGERED,
        )
        rows = session.execute(
            select(
                Events.event_id,
                Events.data_id,
                Events.time_fired_ts,
                Events.context_id_bin,
                Events.context_parent_id_bin,
                EventData.shared_data,
                EventTypes.event_type,
            )
            .join(EventTypes, Events.event_type_id == EventTypes.event_type_id)
            .join(EventData, Events.data_id == EventData.data_id)
            .where(EventTypes.event_type.in_(event_types))
            .where(Events.time_fired_ts >= self.erased.start)
            .order_by(Events.time_fired_ts, Events.event_id)
            .execution_options(yield_per=1000)
        )
        deleted = []
        run_context_ids = set()
        for event_id, data_id, time, context_id, parent_id, data, event_type in rows:
            is_inside = time <= self.erased.end
            if event_type == _EVENT_AUTOMATION_TRIGGERED:
                matches = (
                    is_inside and any(f'"{id_}"' in data for id_ in self.automation_ids)
                ) or (parent_id is not None and parent_id in self.context_ids)
                if matches:
                    run_context_ids.add(context_id)
            elif event_type == EVENT:
                matches = self.device_id in data and (is_inside or self._mentions_erased_id(data))
            else:
                # An action call is recorded with its data, in which a time can have any format.
                matches = self.device_id in data or context_id in run_context_ids
            if matches:
                deleted.append((event_id, data_id))
                self.context_ids.add(context_id)
        for chunk in chunked_or_all(deleted, instance.max_bind_vars):
            purge._purge_event_ids(session, {event_id for event_id, _ in chunk})  # noqa: SLF001
            purge._purge_unused_data_ids(instance, session, {id_ for _, id_ in chunk})  # noqa: SLF001
        return run_context_ids

    def _erase_statistics(self, instance: Recorder, session: Session, detection_end: float) -> None:
        """Delete the entities' statistics in whole hours, so that both tables lose the same."""
        last_day = dt_util.as_local(dt_util.utc_from_timestamp(self.erased.end - 0.001)).date()
        daily_reset = dt_util.start_of_local_day(last_day + timedelta(days=1)).timestamp()
        start = self.erased.start // HOUR * HOUR
        query = select(StatisticsMeta).where(StatisticsMeta.statistic_id.in_(self.entity_keys))
        for metadata in session.scalars(query).all():
            if metadata.has_sum:
                end = _ceil_to_hour(min(detection_end, daily_reset))
            else:
                key = self.entity_keys[metadata.statistic_id or ""]
                end = _ceil_to_hour(self._get_erase_end(key, detection_end))
            _delete_statistics(session, metadata.id, bool(metadata.has_sum), start, end)
            # With the id of a deleted row in its cache, the recorder would restart the sum.
            cache = get_short_term_statistics_run_cache(instance.hass)
            cache._latest_id_by_metadata_id.pop(metadata.id, None)  # noqa: SLF001


def _ceil_to_hour(time: float) -> float:
    return math.ceil(time / HOUR) * HOUR


def _purge_states(
    instance: Recorder, session: Session, states: list[States], attributes_ids: set[Any]
) -> None:
    """Delete `states`, and those of `attributes_ids` that no state uses any more."""
    session.flush()
    for chunk in chunked_or_all([state.state_id for state in states], instance.max_bind_vars):
        purge._purge_state_ids(instance, session, set(chunk))  # noqa: SLF001
    for state in states:
        # SQLite can reuse the id of a deleted row.
        session.expunge(state)
    for chunk in chunked_or_all(attributes_ids, instance.max_bind_vars):
        purge._purge_unused_attributes_ids(instance, session, set(chunk))  # noqa: SLF001


def _delete_statistics(
    session: Session, metadata_id: int, has_sum: bool, start: float, end: float
) -> None:
    """Delete one statistic's rows in `[start, end)`, and remove their share from later sums."""
    previous = _query_last_statistic(session, metadata_id, start) if has_sum else None
    last = _query_last_statistic(session, metadata_id, end) if has_sum else None
    if last is not None and last.start_ts >= start:
        _subtract_from_sums(session, metadata_id, previous, last)
    for table in (Statistics, StatisticsShortTerm):
        session.execute(
            delete(table).where(
                table.metadata_id == metadata_id, table.start_ts >= start, table.start_ts < end
            )
        )
    remaining = select(StatisticsShortTerm.id).where(StatisticsShortTerm.metadata_id == metadata_id)
    if previous is not None and session.scalar(remaining.limit(1)) is None:
        # The recorder continues a sum only from a short-term row.
        values = {name: getattr(previous, name) for name in ("state", "sum", "last_reset_ts")}
        session.add(
            StatisticsShortTerm(metadata_id=metadata_id, start_ts=previous.start_ts, **values)
        )


def _subtract_from_sums(session: Session, metadata_id: int, previous: Any, last: Any) -> None:
    """Subtract the increase from row `previous` to row `last` from all later rows.

    Otherwise the first hour after the gap would show the whole increase.
    """
    sum_increase = (last.sum or 0) - (previous.sum or 0 if previous else 0)
    is_same_day = previous is not None and previous.last_reset_ts == last.last_reset_ts
    state_increase = (last.state or 0) - (previous.state or 0 if is_same_day else 0)
    for table in (Statistics, StatisticsShortTerm):
        later_rows = update(table).where(
            table.metadata_id == metadata_id, table.start_ts > last.start_ts
        )
        session.execute(later_rows.values(sum=table.sum - sum_increase))
        session.execute(
            later_rows.where(table.last_reset_ts == last.last_reset_ts).values(
                state=table.state - state_increase
            )
        )


def _query_last_statistic(session: Session, metadata_id: int, before: float) -> Any:
    """Return the last statistics row that starts before `before` as plain values, or None."""
    for table in (StatisticsShortTerm, Statistics):
        row = session.execute(
            select(table.start_ts, table.state, table.sum, table.last_reset_ts)
            .where(table.metadata_id == metadata_id, table.start_ts < before)
            .order_by(table.start_ts.desc())
            .limit(1)
        ).first()
        if row is not None:
            return row
    return None
