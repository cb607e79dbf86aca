"""Runs a config entry: updates its engine, saves, and only then publishes states and events."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial
from traceback import format_tb
from typing import Any, Concatenate

from homeassistant.config_entries import ConfigEntry
from homeassistant.core import HomeAssistant, callback
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers.dispatcher import async_dispatcher_send

from ..config.options import (
    read_entity_ids,
    read_guest_names,
    read_layout,
    read_settings,
)
from ..const import CONF_ENTITY_IDS, CONF_PLANS, DOMAIN, LOGGER
from ..engine.engine import Engine, EngineStatus
from ..engine.preprocessing.frames import Change, Reading
from ..engine.units import HOUR, MINUTE
from ..localization import Translator
from ..permissions import ENTITY_STATE_PERMISSIONS
from ..sources.calendar import CalendarClient
from ..sources.recorder import async_read_history, is_recorded, read_predecessors
from ..sources.state_listener import StateListener
from ..sources.zone import async_resolve_zone
from ..storage.store import EntryStore
from .audit import async_get_user_names
from .calendar_polling import CalendarCache, CalendarPoller
from .clock import MinuteTimer, get_timestamp
from .errors import build_error
from .exclusions import SIGNAL_EXCLUSIONS_CHANGED, async_get_shared_exclusions, shares_sensors
from .issues import IssueMonitor
from .notifications import SIGNAL_PRESENCE, async_fire_event
from .save_policy import SaveLevel, SavePolicy
from .scheduler import Scheduler
from .serializers import ApiSerializer
from .snapshot import Snapshot, SnapshotBuilder
from .statistics import StatisticsUpdater
from .worker import Worker

_MAX_UNNOTICED_GAP = 2
"""An interruption of up to this many seconds, as in a reload, needs no catch-up."""
_MIN_ACCEPTED_ROLLBACK = 2 * HOUR
_ROLLBACK_CONFIRMATION_MINUTES = 30
_MAX_RECORDER_ATTEMPTS = 5


class Manager:
    """Owns the engine, which runs in the executor. Access it by `async_read` and `async_change`."""

    engine: Engine
    statistics: StatisticsUpdater
    _saver: SavePolicy
    _snapshot_builder: SnapshotBuilder

    def __init__(
        self, hass: HomeAssistant, entry: ConfigEntry, publish: Callable[[Snapshot | None], None]
    ) -> None:
        self._hass = hass
        self.entry = entry
        self._publish = publish
        self.entity_ids = read_entity_ids(hass, entry.options)
        """The current entity id of each source, by key."""
        self.catching_up = True
        self.storage = EntryStore(hass, entry.entry_id)
        self.layout = read_layout(entry.options, read_guest_names(hass, entry.options))
        self._zone = async_resolve_zone(hass, entry)
        self._feed = StateListener(hass, self.layout, self.entity_ids, self._zone)
        self._timer = MinuteTimer(hass, self._async_handle_minute)
        self._calendar_client = CalendarClient(hass, entry.options)
        self._issue_monitor = IssueMonitor(hass, entry, self.layout)
        self._worker = Worker(hass)
        self._scheduler = Scheduler(self.layout)
        self._lock = asyncio.Lock()
        self._exclusions_lock = asyncio.Lock()
        self._catch_up_task: asyncio.Task[None] | None = None
        self._calendar_poller = CalendarPoller(hass, entry, self._async_sync_calendar)
        self._calendar_cache = CalendarCache()
        self._stopped = False
        self._issues_checked_at = 0.0
        self._minutes_behind = 0
        self._failure_count = 0
        self._status: EngineStatus | None = None

    async def async_load(self) -> None:
        """Load the engine and publish its first snapshot. Raises StorageLoadError."""
        options = self.entry.options
        start_time = get_timestamp()
        create_engine = partial(Engine, self.layout, read_settings(options), start_time)
        self.engine = engine = await self.storage.async_load(create_engine)
        engine.set_calendars(options.get(CONF_PLANS, ()), start_time)
        self._calendar_poller.record_time(engine.queries.processed_until)
        self._saver = SavePolicy(engine, self._worker, self.storage, start_time)
        self.statistics = StatisticsUpdater(self._hass, self.entry, engine, self._worker)
        self._snapshot_builder = SnapshotBuilder(engine)
        self._publish(
            await self._worker.async_run(
                self._snapshot_builder.build, start_time, self.create_serializer()
            )
        )

    def create_serializer(self) -> ApiSerializer:
        """Return a serializer for the engine's records in the configured language."""
        return ApiSerializer(self.engine, Translator(self._hass))

    @callback
    def async_start(self) -> None:
        """Start listening, and process the time since the last update in the background."""
        if self._stopped:
            return
        if self._catch_up_task is not None:
            self._catch_up_task.cancel()
        self.catching_up = True
        self._timer.stop()
        self._feed.drain_queue()
        self._scheduler.take_buffer()
        self._scheduler.add_event(get_timestamp())
        self._calendar_cache.invalidate()
        if self.engine.paused_since is None:
            self._feed.subscribe()
        job = partial(self._async_catch_up, self._feed.get_readings(), get_timestamp())
        self._catch_up_task = self.entry.async_create_background_task(
            self._hass, self._async_run_with_error_handling(job), f"{DOMAIN} catch-up"
        )

    async def async_wait_for_catch_up(self, seconds: float) -> None:
        """Wait until the catch-up has finished, or until the timeout in seconds has passed."""
        if self._catch_up_task is not None:
            await asyncio.wait([self._catch_up_task], timeout=seconds)

    async def async_stop(self) -> None:
        """Stop listening, update the engine a last time and save everything."""
        if self._stopped:
            return
        self._stopped = True
        self._timer.stop()
        self._feed.unsubscribe()
        async with self._lock:
            await _async_cancel_tasks(self._catch_up_task, *self._calendar_poller.tasks.values())
            try:
                await self._async_commit(lambda _: None, SaveLevel.LOG_AND_MODEL)
            except Exception as err:  # noqa: BLE001
                self._async_handle_error(err)
                await self._saver.async_save(SaveLevel.LOG, get_timestamp())

    async def async_read[**P, T](
        self, read: Callable[Concatenate[Engine, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Return `read(engine, *args, **kwargs)`, after processing any buffered changes."""
        if self._scheduler.deferred_until:
            # The shield keeps the buffered changes from being lost if the caller is cancelled.
            await asyncio.shield(self.async_update(lambda _: None, SaveLevel.WHEN_DUE))
        return await self._worker.async_run(lambda: read(self.engine, *args, **kwargs))

    async def async_change[T](self, change: Callable[[Engine], T]) -> T:
        """Apply and save a user's `change`. Raises HomeAssistantError if it is only in memory."""
        async with self._lock:
            result = await self._async_commit(change, SaveLevel.LOG)
            self._raise_if_unsaved(self.storage.log_write_failed)
        return result

    async def async_update[T](self, change: Callable[[Engine], T], save: SaveLevel) -> T:
        """Apply `change` and save at the level `save`. A failed write only creates an issue."""
        async with self._lock:
            return await self._async_commit(change, save)

    def _raise_if_unsaved(self, write_failed: bool) -> None:
        if write_failed:
            raise build_error(self._hass, HomeAssistantError, translation_key="not_saved")

    async def async_set_paused(self, paused: bool) -> None:
        """Pause or resume. This takes effect even if it raises HomeAssistantError as unsaved."""
        async with self._lock:
            time = get_timestamp()
            if paused:
                self._feed.unsubscribe()
                await self._async_commit(lambda engine: engine.pause(time), SaveLevel.LOG)
            else:
                if self.engine.paused_since is not None:
                    self._feed.subscribe()
                    self._feed.mark_gap(time, time)
                await self._async_commit(lambda engine: engine.resume(time), SaveLevel.LOG)
            async_dispatcher_send(self._hass, SIGNAL_EXCLUSIONS_CHANGED, self.entry)
            self._raise_if_unsaved(self.storage.log_write_failed)

    async def async_retrain(self, from_history: bool) -> None:
        """Discard the model, and train again from now or from the recorder's history."""
        async with self._lock:
            await _async_cancel_tasks(self._catch_up_task)
            await self._async_commit(
                lambda engine: engine.relearn(get_timestamp(), from_history),
                SaveLevel.LOG_AND_MODEL,
            )
            self.async_start()
            self._raise_if_unsaved(self.storage.write_failed)

    @callback
    def async_handle_source_update(self, old_entity_id: str, entity_id: str) -> None:
        """Handle a registry update of a source, which may have changed its entity id."""
        entity_ids = {
            key: entity_id if old == old_entity_id else old for key, old in self.entity_ids.items()
        }
        if changed := entity_ids != self.entity_ids:
            self.entity_ids = entity_ids
            self._hass.config_entries.async_update_entry(
                self.entry, options={**self.entry.options, CONF_ENTITY_IDS: entity_ids}
            )
        self._async_refresh_sources(changed)

    @callback
    def async_update_zone(self) -> None:
        """Follow a rename, deletion or creation of the dwelling's zone."""
        zone = async_resolve_zone(self._hass, self.entry)
        if zone != self._zone:
            self._zone = zone
            self._async_refresh_sources(True)

    @callback
    def _async_refresh_sources(self, rebuild_parsers: bool) -> None:
        """Check for issues at the next update, and optionally apply new entity ids or zone."""
        if rebuild_parsers:
            self._feed.set_sources(self.entity_ids, self._zone)
            if self._feed.is_subscribed:
                self._feed.subscribe()
                self._feed.queue_readings(get_timestamp())
        self._issues_checked_at = 0.0
        self._scheduler.add_event(get_timestamp())

    @callback
    def async_handle_other_entry(self, other: ConfigEntry) -> None:
        """Update the shared exclusions if a change of the entry `other` can affect them."""
        if other is not self.entry and (
            self._feed.muted or shares_sensors(self._hass, self.entry, other)
        ):
            job = self._async_run_with_error_handling(self._async_apply_shared_exclusions)
            self.entry.async_create_background_task(self._hass, job, f"{DOMAIN} exclusions")

    async def _async_apply_shared_exclusions(self) -> None:
        """Exclude what entries with the same sensors exclude, and mute input during their pause."""
        async with self._exclusions_lock:
            shared = await async_get_shared_exclusions(self._hass, self.entry)
            if shared.intervals:
                await self._worker.async_run(self.engine.exclude_intervals, shared.intervals)
            if shared.paused != self._feed.muted:
                self._feed.muted = shared.paused
                self._scheduler.add_event(get_timestamp())
                if self._feed.is_subscribed:
                    self._feed.queue_readings(get_timestamp())

    async def _async_run_with_error_handling(
        self, job: Callable[[], Coroutine[Any, Any, None]]
    ) -> None:
        """Run `job`. After an error, keep the timer running so that the next minute retries."""
        try:
            await job()
        except Exception as err:  # noqa: BLE001
            self._async_handle_error(err)
            if not self._stopped:
                self._timer.start()

    @callback
    def _async_handle_error(self, err: Exception) -> None:
        """Make the entities unavailable, and log the first of a series of errors."""
        if not self._failure_count:
            # The error's message is omitted, because it could contain activity data.
            trace = "".join(format_tb(err.__traceback__))
            message = "%s failed with %s, and will try again every minute:\n%s"
            LOGGER.error(message, self.entry.title, type(err).__name__, trace)
        self._failure_count += 1
        self._scheduler.add_event(get_timestamp())
        self._calendar_cache.invalidate()
        self._publish(None)

    async def _async_catch_up(self, states: dict[str, Reading], until: float) -> None:
        """Run any pending backfill, process the history up to `until`, and join `states`."""
        engine = self.engine
        run = self._worker.async_run
        await self._async_apply_shared_exclusions()
        if needs_backfill := engine.needs_backfill:
            await run(engine.reset_backfill)
            await self._async_process_history(engine.process_history, 0.0, engine.received_until)
            await run(engine.finish_backfill)
        since = engine.received_until
        paused_since = engine.paused_since
        if until - since > _MAX_UNNOTICED_GAP and (paused_since is None or paused_since > since):
            await self._async_process_history(
                partial(engine.process_changes, live=False), since, until
            )
        await run(
            engine.sync_live_states,
            states if paused_since is None else dict.fromkeys(states),
            until,
        )
        await self.async_update(
            lambda _: None, SaveLevel.LOG_AND_MODEL if needs_backfill else SaveLevel.WHEN_DUE
        )
        self.catching_up = False
        self._failure_count = 0
        self.statistics.async_schedule_update(get_timestamp(), corrected=True)
        self._timer.start()
        await self._async_run_periodic_checks(get_timestamp())

    async def _async_process_history(
        self, process: Callable[[list[Change], float], None], since: float, until: float
    ) -> None:
        """Pass the recorder's changes from `since` to `until` to `process`, in chunks."""
        ignore_errors = self._failure_count >= _MAX_RECORDER_ATTEMPTS
        history = async_read_history(
            self._hass,
            self._feed.sources,
            since,
            until,
            ignore_errors=ignore_errors,
            predecessors=read_predecessors(self._hass, self.entry),
        )
        async for changes, chunk_end in history:
            await self._worker.async_run(process, changes, chunk_end)

    @callback
    def _async_handle_minute(self) -> None:
        if self.catching_up:
            self.async_start()
        elif not self._timer.has_clock_jump and self._scheduler.try_defer(
            self._feed.queued_changes, time := get_timestamp()
        ):
            self._feed.drain_queue()
            self._calendar_poller.start_due_readings(time)
        else:
            tick = self._async_run_with_error_handling(self._async_run_scheduled_update)
            self.entry.async_create_task(self._hass, tick, f"{DOMAIN} tick")

    async def _async_run_scheduled_update(self) -> None:
        """Run a scheduled update, and handle a wall clock that was set back."""
        async with self._lock:
            if self._stopped or self.catching_up:
                return
            time = get_timestamp()
            self._minutes_behind = (
                self._minutes_behind + 1 if time < self.engine.next_frame_time else 0
            )
            if await self._async_should_accept_rollback(time):
                LOGGER.warning("The clock was set back by hours, so learning starts again")
                await self._async_commit(
                    lambda engine: engine.handle_clock_rollback(time), SaveLevel.LOG_AND_MODEL
                )
                self.async_start()
                return
            await self._async_commit(lambda engine: engine.check_clock(time), SaveLevel.WHEN_DUE)
            self._failure_count = 0
        await self._async_run_periodic_checks(time)

    async def _async_should_accept_rollback(self, time: float) -> bool:
        """Return whether to accept a clock rollback, instead of waiting for the engine's time."""
        return (
            self._minutes_behind >= _ROLLBACK_CONFIRMATION_MINUTES
            and self.engine.next_frame_time - time > _MIN_ACCEPTED_ROLLBACK
            and not await self._worker.async_run(self.engine.queries.get_visits, time)
        )

    def _take_changes(self, time: float) -> list[Change] | None:
        """Drain the queue, or return None if the engine is behind or ahead of `time`."""
        if self.catching_up:
            return None
        jump = self._timer.take_clock_jump()
        self._calendar_poller.record_time(time, jump > MINUTE)
        if jump > MINUTE and self._feed.is_subscribed:
            self._feed.mark_gap(time - jump, time)
        return self._feed.drain_queue() if time >= self.engine.next_frame_time else None

    async def _async_run_periodic_checks(self, time: float) -> None:
        """Poll the calendars that are due, and update the repair issues once an hour."""
        if self._stopped:
            return
        self._calendar_poller.start_due_readings(time)
        if abs(time - self._issues_checked_at) >= HOUR:
            self._issues_checked_at = time
            faults, training = await self.async_read(
                lambda engine: (engine.get_faults(time), engine.training_status)
            )
            self._issue_monitor.async_update_issues(self.entity_ids, faults, training)

    async def _async_sync_calendar(self, source: str, time: float) -> None:
        """Read the calendar `source`, and update the engine if it changed or a visit is due."""
        cache = self._calendar_cache

        async def sync_calendar() -> None:
            listing = await self._calendar_client.async_get_snapshot(
                source, self.entity_ids[source], time
            )
            async with self._lock:
                changed_listing = (
                    None if listing and cache.check_unchanged(source, listing, time) else listing
                )
                if changed_listing or source in self._calendar_poller.due_sources:
                    await self._async_commit(
                        lambda engine: engine.sync_calendar(source, changed_listing, time),
                        SaveLevel.WHEN_DUE,
                    )
                if changed_listing:
                    cache.mark_applied(source, changed_listing)

        await self._async_run_with_error_handling(sync_calendar)

    async def _async_commit[T](self, change: Callable[[Engine], T], save: SaveLevel) -> T:
        """Update the engine to now, apply `change`, save and publish. The caller holds the lock."""
        engine = self.engine
        scheduler = self._scheduler
        time = get_timestamp()
        serializer = self.create_serializer()
        deferred_until = scheduler.deferred_until
        buffered = scheduler.take_buffer()
        if time < deferred_until:
            # The engine can detect the clock rollback only if it has reached the later time.
            await self._worker.async_run(engine.process_changes, buffered, deferred_until)
            buffered = []
        changes = self._take_changes(time)
        corrected = save is not SaveLevel.WHEN_DUE
        confirmed = self._calendar_cache.pop_skipped_read_times()
        if corrected:
            self._calendar_cache.invalidate()
            scheduler.add_event(time)

        def update_engine() -> tuple[T, Snapshot, float]:
            deadline = time
            engine.mark_calendars_unchanged(confirmed)
            if changes is not None:
                engine.process_changes(buffered + changes, time)
            result = change(engine)
            if changes is not None and self._calendar_poller.is_clock_trusted(time):
                self._calendar_poller.due_sources = engine.update_outcomes(time)
                deadline = min(engine.get_next_deadline(), engine.get_presence_deadline())
            return result, self._snapshot_builder.build(time, serializer, corrected), deadline

        result, snapshot, deadline = await self._worker.async_run(update_engine)
        can_refill = not engine.pending_events or all(
            is_recorded(self._hass, entity_id) for entity_id in self._feed.sources
        )
        if save := max(save, self._saver.get_due_level(time, can_refill)):
            await self._saver.async_save(save, time)
            self._issue_monitor.async_update_storage_issue(self.storage.write_failed)
        if self._status and (snapshot.status is EngineStatus.NO_DATA) != (
            self._status is EngineStatus.NO_DATA
        ):
            LOGGER.info("%s: the status is now %s", self.entry.title, snapshot.status)
            self._issues_checked_at = 0.0
        self._status = snapshot.status
        self._publish(snapshot)
        await self._async_fire_events(serializer, time)
        await self._async_send_presence_events(time)
        scheduler.schedule(changes or (), time, deadline)
        if not (self.catching_up or self._stopped):
            self.statistics.async_schedule_update(time, corrected)
        return result

    @property
    def _can_deliver_events(self) -> bool:
        """Whether Home Assistant is running, so that automations receive an event."""
        return self._catch_up_task is not None and not self._hass.is_stopping

    async def _async_send_presence_events(self, time: float) -> None:
        """Send the queued presence events to their triggers. The recorder never sees them."""
        if (events := self.engine.pending_presence_events) and self._can_deliver_events:
            for event in events:
                async_dispatcher_send(self._hass, SIGNAL_PRESENCE, self.entry, event)
            await self._worker.async_run(self.engine.mark_presence_delivered, events)
            await self._saver.async_save(SaveLevel.LOG, time)

    async def _async_fire_events(self, serializer: ApiSerializer, time: float) -> None:
        """Fire the queued events, unless Home Assistant is not running and they would be missed."""
        events = self.engine.pending_events
        if not (events and self._can_deliver_events):
            return
        if any(event.planned_visit for event in events):
            serializer = serializer.with_user_names(await async_get_user_names(self._hass))
        limited_serializer = serializer.with_permissions(ENTITY_STATE_PERMISSIONS)
        payloads = await self._worker.async_run(
            lambda: [
                (
                    event,
                    serializer.serialize_event(event),
                    limited_serializer.serialize_event(event),
                )
                for event in events
            ]
        )
        for payload in payloads:
            async_fire_event(self._hass, self.entry, *payload)
        await self._worker.async_run(self.engine.mark_delivered, events)
        await self._saver.async_save(SaveLevel.LOG, time)


async def _async_cancel_tasks(*tasks: asyncio.Task[Any] | None) -> None:
    """Cancel `tasks`, and wait until they have finished."""
    if running := [task for task in tasks if task is not None and task.cancel()]:
        await asyncio.wait(running)
