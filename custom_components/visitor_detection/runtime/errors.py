"""Builds the translated errors that actions, the switch and the calendar raise."""

from collections.abc import Iterator
from contextlib import contextmanager

from homeassistant.core import HomeAssistant
from homeassistant.exceptions import HomeAssistantError, ServiceValidationError
from homeassistant.helpers.translation import async_get_cached_translations

from ..const import DOMAIN
from ..engine.visits.corrections import CorrectionError


def build_error(
    hass: HomeAssistant, error_type: type[HomeAssistantError], *, translation_key: str
) -> HomeAssistantError:
    """Return an error whose message is translated too, since the calendar's dialogs display it."""
    messages = async_get_cached_translations(hass, hass.config.language, "exceptions", DOMAIN)
    return error_type(
        messages.get(f"component.{DOMAIN}.exceptions.{translation_key}.message", translation_key),
        translation_domain=DOMAIN,
        translation_key=translation_key,
    )


@contextmanager
def translate_errors(hass: HomeAssistant) -> Iterator[None]:
    """Convert a CorrectionError to a translated ServiceValidationError."""
    try:
        yield
    except CorrectionError as err:
        raise build_error(hass, ServiceValidationError, translation_key=str(err)) from err
