"""One file in `.storage`, accessed only through the public API of `Store`."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
import math
from pathlib import Path
import shutil
from typing import Any, override
import zlib

from homeassistant.core import CoreState, HomeAssistant
from homeassistant.exceptions import HomeAssistantError, UnsupportedStorageVersionError
from homeassistant.helpers.json import json_bytes, json_fragment
from homeassistant.helpers.storage import Store
from homeassistant.util.json import json_loads_object
from homeassistant.util.ulid import ulid_now

from ..const import DOMAIN
from ..engine.units import JsonObject

VERSION = 3
MINOR_VERSION = 1
"""A minor version only adds data. A release opens every minor version of its format."""
_WRITE_ID = "write_id"
_DAMAGED_SUFFIX = "damaged"
_MISMATCHED_SUFFIX = "mismatched"


class StorageLoadError(Exception):
    """The file at `path` cannot be loaded, and has not been modified."""

    def __init__(self, translation_key: str, path: str) -> None:
        super().__init__(translation_key, path)
        self.translation_key = translation_key
        self.path = path


class _UnmigratedStore(Store[Any]):
    """Loads data without migrating it, because a log can be migrated only with its archive."""

    loaded_version = VERSION

    @override
    async def _async_migrate_func(self, major: int, minor: int, data: Any) -> Any:
        self.loaded_version = major
        return data


class Payload:
    """Serialized file content with a unique write id. Create it in the executor."""

    def __init__(self, data: JsonObject) -> None:
        self.write_id = ulid_now()
        self.content = json_bytes(data | {_WRITE_ID: self.write_id})


class StorageFile:
    """A `Store` wrapper that never replaces an unreadable file, and detects failed writes."""

    def __init__(self, hass: HomeAssistant, name: str) -> None:
        self._hass = hass
        self._store: Store[Any] = Store(
            hass,
            VERSION,
            f"{DOMAIN}.{name}",
            private=True,
            atomic_writes=True,
            minor_version=MINOR_VERSION,
            serialize_in_event_loop=False,
        )
        self.path: str = self._store.path
        self.version = VERSION
        """The format of the content that was last read or written."""
        self.write_id: str | None = None
        """The ULID of the content that was last read or written. None if there is no file."""
        self.write_failed = False
        self.size = 0
        """The size of the last payload in bytes."""

    @contextmanager
    def attribute_errors(self) -> Iterator[None]:
        """Convert the errors that invalid content causes to a StorageLoadError for this file."""
        try:
            yield
        except UnsupportedStorageVersionError as err:
            raise StorageLoadError(translation_key="store_newer", path=self.path) from err
        except (
            HomeAssistantError,
            OSError,
            ArithmeticError,
            AttributeError,
            LookupError,
            TypeError,
            ValueError,
            zlib.error,
        ):
            # The original exception could quote private content.
            raise StorageLoadError(translation_key="store_damaged", path=self.path) from None

    async def async_read(self) -> JsonObject | None:
        """Return the unmigrated content, or None if there is no file. Raises StorageLoadError."""
        with self.attribute_errors():
            # `Store` would rename a corrupt file and return None.
            await self._hass.async_add_executor_job(self._validate_json)
            data = await self._async_load()
            if data is None:
                return None
            self.write_id = data[_WRITE_ID] if self.version == VERSION else data.get(_WRITE_ID, "")
            return {key: value for key, value in data.items() if key != _WRITE_ID}

    async def _async_load(self) -> Any:
        store = _UnmigratedStore(
            self._hass, VERSION, self._store.key, minor_version=MINOR_VERSION, read_only=True
        )
        data = await store.async_load()
        self.version = store.loaded_version
        return data

    def _validate_json(self) -> None:
        path = Path(self.path)
        if path.exists() and json_loads_object(path.read_bytes())["data"] is None:
            raise ValueError(f"{path} has a null `data` field")

    async def async_write(self, data: JsonObject) -> bool:
        """Serialize and write `data`. Return whether the write succeeded."""
        payload = await self._hass.async_add_executor_job(Payload, data)
        return await self.async_write_payload(payload)

    async def async_write_payload(self, payload: Payload) -> bool:
        """Write `payload` and read its write id back. Return whether the write succeeded."""
        self.size = len(payload.content)
        succeeded = False
        with suppress(HomeAssistantError, OSError):
            # A fragment is written without indentation, which would triple the size.
            await self._store.async_save(json_fragment(payload.content))
            # `Store` only logs a failed write, and defers writes while Home Assistant stops.
            succeeded = (
                self._hass.state is CoreState.stopping
                or (await self._async_load() or {}).get(_WRITE_ID) == payload.write_id
            )
        self.write_failed = not succeeded
        if succeeded:
            self.write_id = payload.write_id
        return succeeded

    async def async_move_damaged(self) -> None:
        """Rename the file to `<path>.damaged`."""
        target = f"{self.path}.{_DAMAGED_SUFFIX}"
        with suppress(OSError):
            await self._hass.async_add_executor_job(Path(self.path).replace, target)

    async def async_copy_mismatched(self) -> None:
        """Copy the file, if it exists, to `<path>.<ULID>.mismatched`. Raises OSError."""
        target = f"{self.path}.{ulid_now()}.{_MISMATCHED_SUFFIX}"
        with suppress(FileNotFoundError):
            await self._hass.async_add_executor_job(shutil.copy, self.path, target)

    async def async_remove_copies(self, modified_before: float = math.inf) -> None:
        """Delete the `.damaged` and `.mismatched` copies last modified before this time."""

        def remove_copies() -> None:
            path = Path(self.path)
            for pattern in (_DAMAGED_SUFFIX, f"*.{_MISMATCHED_SUFFIX}"):
                for copy in path.parent.glob(f"{path.name}.{pattern}"):
                    if copy.stat().st_mtime < modified_before:
                        copy.unlink()

        await self._hass.async_add_executor_job(remove_copies)

    async def async_remove(self) -> None:
        """Delete the file and its copies."""
        await self._store.async_remove()
        await self.async_remove_copies()
