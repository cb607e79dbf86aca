"""Translations, icons and action descriptions match the code."""

import json
from pathlib import Path
import re

from homeassistant.helpers import entity_registry as er
import yaml

from custom_components import visitor_detection

INTEGRATION_DIRECTORY = Path(visitor_detection.__file__).parent
TRANSLATIONS = json.loads((INTEGRATION_DIRECTORY / "translations" / "en.json").read_text())
ICONS = json.loads((INTEGRATION_DIRECTORY / "icons.json").read_text())
ACTIONS = yaml.safe_load((INTEGRATION_DIRECTORY / "services.yaml").read_text())


def find_in_source(pattern):
    return {
        key
        for path in INTEGRATION_DIRECTORY.rglob("*.py")
        for key in re.findall(pattern, path.read_text())
    }


async def test_every_entity_has_name_and_icon(harness, entity_registry):
    await harness.set_up(plans=["calendar.care"])
    entities = er.async_entries_for_config_entry(entity_registry, harness.entry.entry_id)
    keys = {(entity.domain, entity.translation_key) for entity in entities}
    for metadata in (TRANSLATIONS, ICONS):
        assert keys == {
            (kind, key)
            for kind, entities_by_key in metadata["entity"].items()
            for key in entities_by_key
        }


async def test_every_action_and_field_is_described(home, hass):
    registered = hass.services.async_services_for_domain("visitor_detection")
    assert registered.keys() == ACTIONS.keys() == ICONS["services"].keys()
    for name, action in registered.items():
        fields = {str(key) for key in action.schema.schema}
        assert (
            fields
            == ACTIONS[name]["fields"].keys()
            == TRANSLATIONS["services"][name]["fields"].keys()
        )


def test_every_error_has_message():
    raised = find_in_source(
        r'(?:CorrectionError\(|PeriodError\(|_invalid\(|translation_key=)"(\w+)"'
    )
    assert raised == TRANSLATIONS["exceptions"].keys()
    assert find_in_source(r'FormError\(\w+, "(\w+)"') == TRANSLATIONS["config"]["error"].keys()
    assert TRANSLATIONS["config"]["error"] == TRANSLATIONS["options"]["error"]
