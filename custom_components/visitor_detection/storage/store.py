"""Loads and saves an entry's visit log and model state, with a low write volume.

`.archive` holds the log's tables in full, and is rarely written. `.log` holds the delta since then.
`.learning` holds the model state. It is written every few hours, because the recorder can supply
the input since the last write.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from homeassistant.core import CoreState, HomeAssistant
from homeassistant.util import dt as dt_util

from ..const import LOGGER
from ..engine.engine import Engine
from ..engine.serialization import transfer_sensor_state
from ..engine.tables import Tables
from ..engine.units import DAY, HOUR, JsonObject
from .delta import apply_delta, compute_delta, count_delta_rows
from .file import VERSION, Payload, StorageFile, StorageLoadError
from .migrations import format_1, migrate_model, migrate_tables, visit_log

MAX_DELTA_ROWS = 100
MODEL_BYTES_PER_DAY = 2_500_000
MIN_MODEL_SAVE_INTERVAL = 6 * HOUR
DAMAGED_MODEL_RETENTION = DAY

type EngineFactory = Callable[[Tables | None], Engine]


class PendingWrite(NamedTuple):
    """The serialized data of one save."""

    tables: Tables
    delta_row_count: int
    log: Payload
    model: Payload | None


class EntryStore:
    """The three files of a config entry."""

    def __init__(self, hass: HomeAssistant, entry_id: str) -> None:
        self._hass = hass
        self._archive_file = StorageFile(hass, f"{entry_id}.archive")
        self._log_file = StorageFile(hass, f"{entry_id}.log")
        self._model_file = StorageFile(hass, f"{entry_id}.learning")
        self._archived_tables: Tables = {}
        self._archive_is_stale = False
        self._loaded_state: JsonObject = {}
        """The `state` table as loaded, including keys that a later minor version added."""
        self.needs_rewrite = False
        """Whether a file is still in an earlier format."""

    @property
    def write_failed(self) -> bool:
        """Whether the last write of any file failed."""
        files = (self._log_file, self._model_file, self._archive_file)
        return any(file.write_failed for file in files)

    @property
    def log_write_failed(self) -> bool:
        return self._log_file.write_failed

    @property
    def model_save_interval(self) -> float:
        """The seconds between model saves that keep within `MODEL_BYTES_PER_DAY`."""
        return max(MIN_MODEL_SAVE_INTERVAL, DAY * self._model_file.size / MODEL_BYTES_PER_DAY)

    async def async_load(self, create_engine: EngineFactory) -> Engine:
        """Return an engine with the stored log and model. Raises StorageLoadError.

        A damaged model file is renamed instead, because the model can be trained again.
        """
        run = self._hass.async_add_executor_job
        try:
            model, model_tables = await self._async_load_model()
            tables = await self.async_load_log(model_tables)
            if tables is None and model is not None and self._log_file.write_id is None:
                # The log is always written before the model.
                raise _build_mismatch_error(self._log_file)
            return await run(self._build_engine, create_engine, tables, model)
        except StorageLoadError as err:
            if (err.translation_key, err.path) != ("store_damaged", self._model_file.path):
                raise
        tables = await self.async_load_log()
        LOGGER.warning("%s is damaged, so the model is retrained", self._model_file.path)
        await self._model_file.async_move_damaged()
        return await run(self._build_engine, create_engine, tables, None)

    async def _async_load_model(self) -> tuple[JsonObject | None, Tables]:
        """Return the migrated model, and the log tables that format 1 kept in the model file."""
        file = self._model_file
        model = await file.async_read()
        if model is None or file.version == VERSION:
            return model, {}
        self.needs_rewrite = True
        with file.attribute_errors():
            tables = {"outings": format_1.extract_absences(model)} if file.version == 1 else {}
            model = await self._hass.async_add_executor_job(migrate_model, model, file.version)
        return model, tables

    async def async_load_log(self, model_tables: Tables | None = None) -> Tables | None:
        """Return the migrated tables, or None if the log is empty. Raises StorageLoadError."""
        archive = await self._archive_file.async_read()
        delta = await self._log_file.async_read()
        if archive is None and delta is None:
            return None
        if delta is None:
            raise _build_mismatch_error(self._log_file)
        return await self._hass.async_add_executor_job(
            self._load_tables, archive, delta, model_tables or {}
        )

    def _load_tables(
        self, archive: JsonObject | None, delta: JsonObject, model_tables: Tables
    ) -> Tables | None:
        with self._log_file.attribute_errors():
            needs_archive = delta["has_archive"]
        if needs_archive and archive is None:
            raise _build_mismatch_error(self._archive_file)
        if archive is not None and not self._is_same_generation(archive, delta):
            raise _build_mismatch_error(self._log_file)
        base = archive if archive is not None and needs_archive else {}
        tables = self._merge_files(base, delta, self._log_file, model_tables)
        is_current = self._log_file.version == VERSION
        self.needs_rewrite |= not is_current
        self._archive_is_stale = archive is not None and not (is_current and needs_archive)
        if is_current and tables:
            self._archived_tables = _extract_tables(base)
            with self._log_file.attribute_errors():
                self._loaded_state = tables["state"]
        return tables or None

    def _is_same_generation(self, archive: JsonObject, delta: JsonObject) -> bool:
        """Return whether the two files can have been on disk at the same time."""
        archive_file = self._archive_file
        log_file = self._log_file
        if log_file.version == VERSION:
            # After a crash between the two writes, the archive already contains the delta.
            return (
                delta.get("archive_id") == archive_file.write_id
                or archive.get("log_id") == log_file.write_id
            )
        if archive_file.version != log_file.version:
            # An upgrade writes a self-contained log before it replaces the archive.
            return archive_file.version < log_file.version and not delta["has_archive"]
        with archive_file.attribute_errors():
            tables = _extract_tables(archive) if archive_file.version > 1 else None
        with log_file.attribute_errors():
            return tables is None or visit_log.is_same_generation(tables, delta)

    def _merge_files(
        self, archive: JsonObject, delta: JsonObject | None, file: StorageFile, model_tables: Tables
    ) -> Tables:
        """Apply `delta` to `archive`, and migrate the result from the format of `file`."""
        if file.version == 1:
            with self._archive_file.attribute_errors():
                rows = format_1.parse_archive(archive)
            with file.attribute_errors():
                return migrate_tables(format_1.migrate_log(rows, delta) | model_tables)
        with self._archive_file.attribute_errors():
            tables = _extract_tables(archive)
        with file.attribute_errors():
            tables = apply_delta(tables, delta) if delta else tables
            return tables if file.version == VERSION else migrate_tables(tables)

    def _build_engine(
        self, create_engine: EngineFactory, tables: Tables | None, model: JsonObject | None
    ) -> Engine:
        try:
            with self._log_file.attribute_errors():
                engine = create_engine(tables)
        except StorageLoadError:
            # Report the archive instead of the log if the archive fails by itself.
            with self._archive_file.attribute_errors():
                create_engine(self._archived_tables)
            raise
        if model is not None:
            with self._model_file.attribute_errors():
                engine.load_model(model)
        return engine

    async def async_recover(self) -> bool:
        """Resolve a `store_mismatch`, keeping copies of both files. Return whether it succeeded.

        The log restarts from the newest file that is complete by itself, or from nothing.
        """
        try:
            archive = await self._archive_file.async_read()
            delta = await self._log_file.async_read()
            tables = await self._hass.async_add_executor_job(self._recover_tables, archive, delta)
            await self._archive_file.async_copy_mismatched()
            await self._log_file.async_copy_mismatched()
        except StorageLoadError, OSError:
            return False
        return await self._log_file.async_write(self._build_log_content({}, tables))

    def _recover_tables(self, archive: JsonObject | None, delta: JsonObject | None) -> Tables:
        log_file = self._log_file
        log_is_newer = (log_file.write_id or "") > (self._archive_file.write_id or "")
        if delta is not None and log_is_newer and not delta["has_archive"]:
            return self._merge_files({}, delta, log_file, {})
        if archive is None:
            return {}
        tables = self._merge_files(archive, None, self._archive_file, {})
        if delta is not None and log_is_newer and log_file.version == self._archive_file.version:
            # The visits of a delta need their own archive, but its pauses are valid regardless.
            merged = self._merge_files(archive, delta, log_file, {})
            tables["excluded_intervals"] = merged["excluded_intervals"]
            tables["state"]["paused_since"] = merged["state"]["paused_since"]
        return tables

    def prepare_write(self, tables: Tables, model: JsonObject | None) -> PendingWrite:
        """Serialize a save. Call it in the executor job that produced `tables` and `model`."""
        tables = tables | {"state": self._loaded_state | tables["state"]}
        content = self._build_log_content(self._archived_tables, tables)
        return PendingWrite(
            tables, count_delta_rows(content), Payload(content), Payload(model) if model else None
        )

    def _build_log_content(self, base: Tables, tables: Tables) -> JsonObject:
        """Return the delta from `base` to `tables`, tagged with the id of the archive on disk."""
        header = {"has_archive": bool(base), "archive_id": self._archive_file.write_id}
        return header | compute_delta(base, tables)

    async def async_save(self, pending: PendingWrite, erase: bool) -> None:
        """Write `pending`. With `erase`, deleted records are removed from every file and copy."""
        self.needs_rewrite = False
        if not await self._log_file.async_write_payload(pending.log):
            # A model that is ahead of the log would skip the visits in between.
            return
        if erase:
            for file in (self._model_file, self._log_file, self._archive_file):
                await file.async_remove_copies()
        archive_is_due = (
            pending.delta_row_count > MAX_DELTA_ROWS
            or self._archive_file.write_failed
            or self._archive_is_stale
            or (erase and bool(self._archived_tables))
        )
        if archive_is_due and self._hass.state is not CoreState.stopping:
            await self._async_write_archive(pending)
        if pending.model:
            await self._model_file.async_write_payload(pending.model)
            cutoff = dt_util.utcnow().timestamp() - DAMAGED_MODEL_RETENTION
            await self._model_file.async_remove_copies(modified_before=cutoff)

    async def _async_write_archive(self, pending: PendingWrite) -> None:
        """Write the full tables to the archive, then reset the log to an empty delta."""
        tables = pending.tables
        if await self._archive_file.async_write(tables | {"log_id": pending.log.write_id}):
            self._archived_tables = tables
            self._archive_is_stale = False
            await self._log_file.async_write(self._build_log_content(tables, tables))

    async def async_transfer_sensor_state(self, old_key: str, new_key: str) -> None:
        """Assign the model state of source `old_key` to `new_key`. The entry must be unloaded."""
        with suppress(StorageLoadError):
            model, _ = await self._async_load_model()
            if model:
                run = self._hass.async_add_executor_job
                await self._model_file.async_write(
                    await run(transfer_sensor_state, model, old_key, new_key)
                )

    async def async_remove(self) -> None:
        for file in (self._model_file, self._log_file, self._archive_file):
            await file.async_remove()


def _extract_tables(archive: JsonObject) -> Tables:
    """Return shallow copies of the tables in `archive`. Raises TypeError if one is no mapping."""
    return {name: {**table} for name, table in archive.items() if name != "log_id"}


def _build_mismatch_error(file: StorageFile) -> StorageLoadError:
    """Return the error for a `file` that is missing, or from another backup than the others."""
    return StorageLoadError(translation_key="store_mismatch", path=file.path)
