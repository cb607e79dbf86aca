"""The schemas of the set-up and options forms."""

from collections.abc import Collection
from typing import Any

from homeassistant.const import CONF_METHOD, CONF_NAME, CONF_SENSORS, PERCENTAGE, UnitOfTime
from homeassistant.core import HomeAssistant
from homeassistant.data_entry_flow import section
from homeassistant.helpers import entity_registry as er
from homeassistant.helpers import selector
import probatio

from ..const import (
    CONF_COUNTERS,
    CONF_DOORBELLS,
    CONF_DOORS,
    CONF_GRACE,
    CONF_GUESTS,
    CONF_IGNORE,
    CONF_MEASURE,
    CONF_MINIMUM_LENGTH,
    CONF_MINIMUM_SHARE,
    CONF_PERSON,
    CONF_PLANS,
    CONF_RESIDENTS,
    CONF_ROOMS,
    CONF_SENSITIVITY,
    CONF_WORDS,
    CONF_ZONE,
    DOMAIN,
    METHOD_ENTROPY,
)
from ..engine.config import MAX_RESIDENTS
from ..engine.detectors import Method
from ..engine.detectors.base import Sensitivity
from ..engine.detectors.baselines.hourly_measures import Measure
from ..engine.planned_visits.models import MAX_GRACE_PERIOD
from ..engine.units import MINUTE
from .validation import SOURCE_LISTS, FormData

SECTIONS = {
    "people": (CONF_PERSON, CONF_GUESTS, CONF_ZONE),
    "devices": (CONF_DOORBELLS, CONF_COUNTERS, CONF_IGNORE),
    "expected": (CONF_PLANS, CONF_WORDS, CONF_GRACE, CONF_MINIMUM_LENGTH, CONF_MINIMUM_SHARE),
    "detection": (CONF_METHOD, CONF_MEASURE),
}
SETUP_FIELDS = (CONF_NAME, CONF_RESIDENTS, CONF_ROOMS, CONF_DOORS, "people", "devices")
OPTIONS_FIELDS = (CONF_RESIDENTS, CONF_ROOMS, CONF_DOORS, CONF_SENSITIVITY, *SECTIONS)

_CLEARABLE_FIELDS = {CONF_ROOMS, CONF_WORDS, CONF_ZONE, *SOURCE_LISTS}
_IGNORE_DOMAINS = ("binary_sensor", "fan", "input_boolean", "schedule", "switch", "vacuum")


def build_schema(
    hass: HomeAssistant, keys_and_sections: tuple[str, ...], expanded_fields: Collection[str]
) -> probatio.Schema:
    """Return a form's schema. A section is collapsed unless it has one of `expanded_fields`."""
    fields = _build_selectors(hass)
    for name, keys in SECTIONS.items():
        fields[name] = section(
            probatio.Schema({probatio.Optional(key): fields[key] for key in keys}),
            {"collapsed": not any(key in expanded_fields for key in keys)},
        )
    return probatio.Schema({probatio.Optional(key): fields[key] for key in keys_and_sections})


def get_error_key(field: str) -> str:
    """Return the section that contains `field`, or `field`. Nested fields cannot show errors."""
    return next((name for name, keys in SECTIONS.items() if field in keys), field)


def nest_sections(form: FormData) -> FormData:
    """Return the flat `form` with each section's values also nested under the section's name."""
    return form | {
        name: {key: form[key] for key in keys if key in form} for name, keys in SECTIONS.items()
    }


def merge_user_input(form: FormData, user_input: FormData) -> FormData:
    """Return the flat `form` updated with the nested `user_input`.

    The frontend omits a cleared selector, so a displayed field in `_CLEARABLE_FIELDS` that is
    missing from `user_input` is removed. Other missing fields keep their values.
    """
    submitted_values = {key: value for key, value in user_input.items() if key not in SECTIONS}
    displayed_fields = {CONF_ROOMS, CONF_DOORS}
    for name in SECTIONS.keys() & user_input.keys():
        submitted_values |= user_input[name]
        displayed_fields.update(SECTIONS[name])
    if CONF_RESIDENTS in submitted_values:
        submitted_values[CONF_RESIDENTS] = round(submitted_values[CONF_RESIDENTS])
    clearable_fields = displayed_fields & _CLEARABLE_FIELDS
    return {
        key: value for key, value in form.items() if key not in clearable_fields
    } | submitted_values


def _build_selectors(hass: HomeAssistant) -> dict[str, Any]:
    room_fields: dict[str, selector.ObjectSelectorField] = {
        CONF_NAME: {"required": True, "selector": selector.TextSelector()},
        CONF_SENSORS: {"selector": _build_entity_selector(hass, "binary_sensor", "event")},
    }
    minutes_selector = selector.NumberSelector(
        {
            "min": 0,
            "max": MAX_GRACE_PERIOD / MINUTE,
            "mode": selector.NumberSelectorMode.BOX,
            "unit_of_measurement": UnitOfTime.MINUTES,
        }
    )
    return {
        CONF_NAME: selector.TextSelector(),
        CONF_ROOMS: selector.ObjectSelector(
            {
                "fields": room_fields,
                "multiple": True,
                "label_field": CONF_NAME,
                "description_field": CONF_SENSORS,
                "translation_key": CONF_ROOMS,
            }
        ),
        CONF_DOORS: _build_entity_selector(hass, "binary_sensor", "lock"),
        CONF_SENSITIVITY: _build_select_selector(CONF_SENSITIVITY, *Sensitivity),
        CONF_RESIDENTS: selector.NumberSelector(
            {"min": 1, "max": MAX_RESIDENTS, "mode": selector.NumberSelectorMode.BOX}
        ),
        CONF_PERSON: _build_entity_selector(hass, "person"),
        CONF_GUESTS: _build_entity_selector(hass, "person", "device_tracker", "tag"),
        CONF_ZONE: selector.EntitySelector({"domain": "zone"}),
        CONF_DOORBELLS: _build_entity_selector(hass, "event", "binary_sensor"),
        CONF_COUNTERS: _build_entity_selector(hass, "sensor", "number"),
        CONF_IGNORE: _build_entity_selector(hass, *_IGNORE_DOMAINS),
        CONF_PLANS: _build_entity_selector(hass, "calendar", "schedule"),
        CONF_WORDS: selector.TextSelector({"multiple": True}),
        CONF_GRACE: minutes_selector,
        CONF_MINIMUM_LENGTH: minutes_selector,
        CONF_MINIMUM_SHARE: selector.NumberSelector(
            {"min": 0, "max": 100, "step": 5, "unit_of_measurement": PERCENTAGE}
        ),
        CONF_METHOD: _build_select_selector(CONF_METHOD, Method.AUTO, METHOD_ENTROPY, Method.SVM),
        CONF_MEASURE: _build_select_selector(CONF_MEASURE, *Measure),
    }


def _build_entity_selector(hass: HomeAssistant, *domains: str) -> selector.EntitySelector:
    """Return a multiple-entity selector for `domains` that excludes our own entities."""
    registry = er.async_get(hass)
    own_entity_ids = [
        entity.entity_id
        for entry in hass.config_entries.async_entries(DOMAIN)
        for entity in er.async_entries_for_config_entry(registry, entry.entry_id)
        if entity.domain in domains
    ]
    return selector.EntitySelector(
        {"domain": list(domains), "multiple": True, "exclude_entities": own_entity_ids}
    )


def _build_select_selector(key: str, *options: str) -> selector.SelectSelector:
    return selector.SelectSelector({"options": list(map(str, options)), "translation_key": key})
