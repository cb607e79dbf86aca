"""Writes a configuration directory with which Home Assistant makes no outside connection."""

import json
from pathlib import Path
import shutil
from typing import Any

REPOSITORY_ROOT = Path(__file__).parents[2]
INTEGRATION_PATH = Path("custom_components/visitor_detection")

# No default_config: it scans the network.
CONFIGURATION = """\
homeassistant:
  name: Simulated home
  country: DE
  time_zone: {time_zone}
config:
history:
logbook:
recorder:
  auto_purge: false
automation: !include automations.yaml
"""


def create_config_directory(directory: Path, time_zone: str) -> None:
    (directory / ".storage").mkdir(parents=True)
    (directory / "configuration.yaml").write_text(CONFIGURATION.format(time_zone=time_zone))
    (directory / "automations.yaml").write_text("[]\n")
    # Completing the onboarding through its API would set up cloud integrations.
    _write_store(
        directory, "onboarding", {"done": ["user", "core_config", "analytics", "integration"]}, 4
    )
    entries = [_build_disabled_entry(domain) for domain in ("analytics", "marketplace")]
    _write_store(directory, "core.config_entries", {"entries": entries}, 1)


def configure_loopback(directory: Path, port: int) -> None:
    """Bind HTTP to loopback. A YAML setting would revert to all interfaces after 5 minutes."""
    _write_store(directory, "http", {"server_host": ["127.0.0.1"], "server_port": port}, 1)


def install_integration(directory: Path, repository_root: Path = REPOSITORY_ROOT) -> None:
    """Copy only the integration's directory into `directory`, as HACS does."""
    shutil.copytree(
        repository_root / INTEGRATION_PATH,
        directory / INTEGRATION_PATH,
        ignore=shutil.ignore_patterns("__pycache__"),
    )


def _build_disabled_entry(domain: str) -> dict[str, Any]:
    return {
        "entry_id": domain,
        "domain": domain,
        "title": domain.title(),
        "version": 1,
        "source": "system",
        "data": {},
        "disabled_by": "user",
    }


def _write_store(
    directory: Path, key: str, data: object, version: int, minor_version: int = 1
) -> None:
    stored = {"key": key, "version": version, "minor_version": minor_version, "data": data}
    (directory / ".storage" / key).write_text(json.dumps(stored))
