"""Stores which notices have been sent, so that updates and restarts do not sound again."""

from hashlib import sha256

from homeassistant.core import HomeAssistant, callback
from homeassistant.helpers.singleton import singleton
from homeassistant.helpers.storage import Store
from homeassistant.util.hass_dict import HassKey
from homeassistant.util.limited_size_dict import LimitedSizeDict

from ..const import DOMAIN

_DATA_HISTORY: HassKey[NoticeHistory] = HassKey(f"{DOMAIN}_notice_history")
_MAX_ENTRIES = 1000


class NoticeHistory:
    """For each recent pair of a scope and a subject, whether its notice has made a sound.

    The file holds hashes only, and no times or texts.
    """

    def __init__(self, hass: HomeAssistant) -> None:
        self._store = Store[dict[str, bool]](hass, 1, f"{DOMAIN}.notices", private=True)
        self._entries = LimitedSizeDict[str, bool](size_limit=_MAX_ENTRIES)

    async def async_load(self) -> None:
        """Read the stored entries."""
        self._entries.update(await self._store.async_load() or {})

    def get(self, scope: str, subject: str) -> bool | None:
        """Return whether the notice about `subject` has sounded, or None if none was sent."""
        return self._entries.get(_hash_key(scope, subject))

    @callback
    def async_set(self, scope: str, subject: str, has_sounded: bool) -> None:
        """Record a notice about `subject`, and schedule a write."""
        self._entries[_hash_key(scope, subject)] = has_sounded
        self._store.async_delay_save(lambda: dict(self._entries))

    async def async_clear(self) -> None:
        """Delete all entries. A hashed visit id could reveal the start of an erased visit."""
        self._entries.clear()
        await self._store.async_remove()


@singleton(_DATA_HISTORY, async_=True)
async def async_get_history(hass: HomeAssistant) -> NoticeHistory:
    """Return the history that all dwellings share, loading it on first use."""
    history = NoticeHistory(hass)
    await history.async_load()
    return history


def _hash_key(scope: str, subject: str) -> str:
    return sha256(f"{scope} {subject}".encode(errors="replace")).hexdigest()[:16]
