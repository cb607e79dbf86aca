"""Tests the integration as installed from the zip archive and from a clone."""

import json
import shutil
import tomllib

import httpx
import pytest

from tools.instance import (
    INTEGRATION_PATH,
    REPOSITORY_ROOT,
    Instance,
    create_playback,
    install_integration,
)
from visitor_detection.engine.units import HOUR


@pytest.fixture(scope="module")
def prepared_instance(tmp_path_factory):
    return Instance.prepare(tmp_path_factory.mktemp("prepared"), create_playback(history_days=8))


@pytest.mark.parametrize("source", ["zip", "clone"])
def test_installed_integration_announces_visit_and_serves_card(
    source, prepared_instance, dist, repository, tmp_path
):
    instance = prepared_instance.copy(tmp_path / "config")
    if source == "zip":
        (archive,) = dist.glob("*.zip")
        shutil.unpack_archive(archive, instance.config_directory)
    else:
        install_integration(instance.config_directory, repository)
    with instance:
        instance.api.add_integration()
        instance.play(instance.playback.visit[1] + HOUR / 2)
        assert "/visitor_detection/" in httpx.get(instance.api.url, trust_env=False).text
        blueprints = instance.api.send_command("blueprint/list", domain="automation")
        assert "metadata" in blueprints["visitor_detection/notify_on_visit.yaml"]
    assert [event["type"] for event in instance.events] == ["visit_started", "visit_ended"]
    assert instance.log_problems == []


def test_version_is_same_in_all_files(dist):
    version = json.loads((REPOSITORY_ROOT / INTEGRATION_PATH / "manifest.json").read_text())[
        "version"
    ]
    assert (
        tomllib.loads((REPOSITORY_ROOT / "pyproject.toml").read_text())["project"]["version"]
        == version
    )
    assert f"## {version}\n" in (REPOSITORY_ROOT / "CHANGELOG.md").read_text()
    assert {path.name for path in dist.iterdir()} == {
        f"visitor_detection-{version}.zip",
        f"visitor_detection-{version}-py3-none-any.whl",
    }
