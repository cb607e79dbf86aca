"""Installs the bundled blueprints, and updates the copies that the user has not edited."""

from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
import json
from pathlib import Path
from typing import Any

from homeassistant.components.automation import automations_with_blueprint
from homeassistant.components.automation.const import DOMAIN as AUTOMATION_DOMAIN
from homeassistant.components.automation.helpers import async_get_blueprints
from homeassistant.components.blueprint.schemas import BLUEPRINT_SCHEMA
from homeassistant.const import SERVICE_RELOAD
from homeassistant.core import HomeAssistant
from homeassistant.exceptions import HomeAssistantError
from homeassistant.util.file import write_utf8_file_atomic
from homeassistant.util.yaml import parse_yaml
import probatio

from ..const import DOMAIN, LOGGER
from .file import StorageFile, StorageLoadError

BUNDLED_DIRECTORY = Path(__file__).parents[1] / "blueprints" / AUTOMATION_DOMAIN / DOMAIN
_IMPORTABLE_FINGERPRINTS_PATH = BUNDLED_DIRECTORY.parents[1] / "importable.json"
"""Has the fingerprints of the releases whose blueprints users imported or copied manually."""

type InstalledFingerprints = dict[str, list[str]]
"""By file name, the fingerprints of each version installed so far. The last is the newest."""


async def async_install_blueprints(hass: HomeAssistant) -> None:
    """Install new and changed blueprints, and reload the automations that use them."""
    if AUTOMATION_DOMAIN not in hass.config.components:
        return
    file = StorageFile(hass, "blueprints")
    blueprints = async_get_blueprints(hass)
    installed: InstalledFingerprints = {}
    with suppress(StorageLoadError):
        installed = await file.async_read() or {}
    try:
        updated, written_paths = await hass.async_add_executor_job(
            _write_blueprints, blueprints.blueprint_folder, installed
        )
        if updated != installed:
            await file.async_write(updated)
        if any(automations_with_blueprint(hass, path) for path in written_paths):
            await hass.services.async_call(AUTOMATION_DOMAIN, SERVICE_RELOAD, blocking=True)
        elif written_paths:
            await blueprints.async_reset_cache()
    except (OSError, HomeAssistantError) as err:
        LOGGER.warning("The blueprints could not be installed: %s", err)


def _write_blueprints(
    directory: Path, installed: InstalledFingerprints
) -> tuple[InstalledFingerprints, list[str]]:
    """Return the updated fingerprints, and the written paths relative to `directory`."""
    texts = {path.name: path.read_text("utf-8") for path in BUNDLED_DIRECTORY.glob("*.yaml")}
    changed_texts = {
        name: text
        for name, text in texts.items()
        if installed.get(name, [])[-1:] != [_hash_text(text)]
    }
    if not changed_texts:
        # This is the usual case, and it parses no YAML.
        return installed, []
    copies = _fingerprint_copies(directory)
    importable = json.loads(_IMPORTABLE_FINGERPRINTS_PATH.read_bytes())
    updated = dict(installed)
    written_paths = []
    for name, text in changed_texts.items():
        fingerprints = [*installed.get(name, []), *compute_fingerprints(text)]
        unedited = {*fingerprints, *importable.get(name, [])}
        paths = [path for path, fingerprint in copies.items() if fingerprint in unedited]
        default_path = directory / DOMAIN / name
        # A blueprint that was installed before and is now missing was deleted by the user.
        if not paths and name not in installed and not default_path.exists():
            default_path.parent.mkdir(parents=True, exist_ok=True)
            paths = [default_path]
        for path in paths:
            write_utf8_file_atomic(str(path), text)
            written_paths.append(str(path.relative_to(directory)))
        updated[name] = [*fingerprints, _hash_text(text)]
    return updated, written_paths


def _fingerprint_copies(directory: Path) -> dict[Path, str]:
    """Fingerprint each blueprint that mentions this domain. An import can have any path."""
    copies = {}
    for path in directory.rglob("*.yaml"):
        with suppress(OSError, TypeError, ValueError, HomeAssistantError, probatio.Invalid):
            if DOMAIN in (text := path.read_text("utf-8")):
                copies[path] = compute_fingerprints(text)[0]
    return copies


def compute_fingerprints(text: str) -> tuple[str, str]:
    """Return the fingerprints of `text` and of its import, which drops comments and formatting."""
    data = BLUEPRINT_SCHEMA(parse_yaml(text))
    data["blueprint"].pop("source_url", None)
    data["blueprint"]["input"] = _strip_selector_defaults(data["blueprint"]["input"])
    normalized = json.dumps(data, default=repr, sort_keys=True)
    has_comments = text.count("#") > normalized.count("#")
    return _hash_text(text if has_comments else normalized), _hash_text(normalized)


def _strip_selector_defaults(value: Any, in_selector: bool = False) -> Any:
    """Remove the `False` options that an import adds to selectors, which vary between releases."""
    if isinstance(value, list):
        return [_strip_selector_defaults(item, in_selector) for item in value]
    if not isinstance(value, Mapping):
        return value
    return {
        key: _strip_selector_defaults(item, in_selector or key == "selector")
        for key, item in value.items()
        if item is not False or not in_selector
    }


def _hash_text(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:16]
