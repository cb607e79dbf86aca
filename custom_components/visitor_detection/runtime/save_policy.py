"""Decides when the visit log and the model state are saved."""

from enum import IntEnum

from ..engine.engine import Engine
from ..engine.units import MINUTE
from ..storage.store import EntryStore, PendingWrite
from .worker import Worker, yield_to_loop

_LOG_SAVE_INTERVAL = 30 * MINUTE


class SaveLevel(IntEnum):
    """What must be written after a change. Each level includes the lower ones."""

    WHEN_DUE = 0
    LOG = 1
    LOG_AND_MODEL = 2
    ERASE = 3


class SavePolicy:
    """Saves corrections and events immediately, and everything else at intervals."""

    def __init__(self, engine: Engine, worker: Worker, storage: EntryStore, now: float) -> None:
        self._engine = engine
        self._worker = worker
        self._storage = storage
        self._saved_revision = engine.revision
        self._saved_erasure_count = 0
        self._log_saved_at = now
        # After a long downtime a save is due at once, which removes expired activity from disk.
        self._model_saved_at = engine.received_until

    def get_due_level(self, now: float, can_refill: bool) -> SaveLevel:
        """Return the save level that is due at `now`.

        If the recorder cannot supply the input again (`can_refill` is False), the model is saved
        with each event during a visit.
        """
        engine = self._engine
        storage = self._storage
        log_is_due = abs(now - self._log_saved_at) >= _LOG_SAVE_INTERVAL
        if (
            storage.write_failed and log_is_due
        ) or engine.erasure_count != self._saved_erasure_count:
            return SaveLevel.ERASE
        if storage.needs_rewrite or abs(now - self._model_saved_at) >= storage.model_save_interval:
            return SaveLevel.LOG_AND_MODEL
        if engine.pending_events:
            return (
                SaveLevel.LOG
                if can_refill or not engine.queries.ongoing_visit
                else SaveLevel.LOG_AND_MODEL
            )
        log_changed = (
            engine.revision != self._saved_revision or engine.queries.ongoing_visit is not None
        )
        return SaveLevel.LOG if log_changed and log_is_due else SaveLevel.WHEN_DUE

    async def async_save(self, level: SaveLevel, now: float) -> None:
        """Serialize the engine in the worker, and write the files that `level` requires."""
        engine = self._engine
        include_model = level >= SaveLevel.LOG_AND_MODEL
        self._saved_revision = engine.revision
        self._saved_erasure_count = engine.erasure_count
        self._log_saved_at = now
        if include_model:
            self._model_saved_at = now

        def prepare_write() -> PendingWrite:
            model = engine.serialize_model() if include_model else None
            yield_to_loop()
            return self._storage.prepare_write(engine.serialize_log(), model)

        pending = await self._worker.async_run(prepare_write)
        await self._storage.async_save(pending, erase=level is SaveLevel.ERASE)
