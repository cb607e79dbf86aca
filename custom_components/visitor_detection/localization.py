"""Look up texts in the integration's translation files."""

from typing import Self

from homeassistant.core import HomeAssistant
from homeassistant.helpers.translation import async_get_cached_translations, async_get_translations

from .const import DOMAIN
from .engine.reasons import Reason, ReasonCode
from .engine.reporting.catalog import MessageCatalog
from .engine.units import JsonObject
from .permissions import ReadPermissions


class Translator:
    """Translations for one language. Create it on the event loop; then it is thread-safe."""

    def __init__(self, hass: HomeAssistant) -> None:
        language = hass.config.language
        self.catalog = MessageCatalog.for_language(language)
        self._entity_translations = async_get_cached_translations(hass, language, "entity", DOMAIN)
        self._common_translations = async_get_cached_translations(hass, language, "common", DOMAIN)

    @classmethod
    async def async_load(cls, hass: HomeAssistant, language: str) -> Self:
        """Return a translator for `language`. Calendar titles stay in the system language."""
        translator = cls(hass)
        translator.catalog = MessageCatalog.for_language(language)
        translator._common_translations = await async_get_translations(
            hass, language, "common", [DOMAIN]
        )
        return translator

    def format_reasons(
        self, reasons: tuple[Reason, ...], permissions: ReadPermissions
    ) -> list[str]:
        """Return the sentences for `reasons`, without the data that `permissions` exclude."""
        is_permitted = {
            ReasonCode.TEXT: permissions.all_rooms,  # Free text may name any room.
            ReasonCode.RESIDENT_AWAY: permissions.resident_locations,
            ReasonCode.KNOWN_VISITOR: permissions.device_names,
            ReasonCode.UNLOCKED_BY: permissions.device_names,
            ReasonCode.PEOPLE_COUNTED: permissions.counters,
            ReasonCode.RANG: permissions.doorbells,
        }
        sentences = []
        for reason in reasons:
            if not is_permitted.get(reason.code, True):
                continue
            may_name_rooms = permissions.all_rooms or permissions.rooms.issuperset(reason.rooms)
            sentences.append(self.catalog.format_reason(reason, include_rooms=may_name_rooms))
        return sentences

    def translate(self, key: str, **values: object) -> str:
        """Return the text `common.<key>` with its placeholders replaced by `values`."""
        return self._common_translations[f"component.{DOMAIN}.common.{key}"].format_map(values)

    def format_visit_title(self, visit: JsonObject) -> str:
        """Return the calendar title of a serialized visit, such as "Visit: Anna"."""
        kind = "planned" if visit["planned"] else "overnight" if visit["overnight"] else "visit"
        summary = self._translate_attribute("calendar.visits", "message", kind)
        return f"{summary}: {visit['name']}" if visit.get("name") else summary

    def parse_visit_name(self, summary: str) -> str:
        """Return the visitor's name in a calendar title: all of it if it has no known prefix."""
        prefix, _, name = summary.partition(":")
        kinds = ("planned", "overnight", "visit")
        has_known_prefix = any(
            prefix.strip() == self._translate_attribute("calendar.visits", "message", kind)
            for kind in kinds
        )
        return (name if has_known_prefix else summary).strip()

    def _translate_attribute(self, entity: str, attribute: str, key: str) -> str:
        path = f"component.{DOMAIN}.entity.{entity}.state_attributes.{attribute}.state.{key}"
        return self._entity_translations.get(path, key)
