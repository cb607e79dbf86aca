"""Blueprint metadata: source URLs, minimum versions and inputs."""

import json
from pathlib import Path

from homeassistant.util.yaml import load_yaml
import pytest

from .conftest import BLUEPRINTS


@pytest.mark.parametrize("path", sorted(BLUEPRINTS.rglob("*.yaml")), ids=lambda path: path.stem)
def test_source_url_matches_path(path):
    url = load_yaml(path)["blueprint"]["source_url"]
    assert url.endswith(f"/blob/main/{path.relative_to(BLUEPRINTS.parents[2]).as_posix()}")


def test_min_version_matches_integration():
    required = json.loads((Path(__file__).parents[2] / "hacs.json").read_text())["homeassistant"]
    blueprints = (load_yaml(path)["blueprint"] for path in BLUEPRINTS.rglob("*.yaml"))
    assert {blueprint["homeassistant"]["min_version"] for blueprint in blueprints} == {required}


REQUIRED_AND_OPTIONAL = {
    "guest_mode": ("home switches", "on_arrival on_departure"),
    "no_company": ("days_sensor", "days time phones also"),
    "notify_on_visit": ("home phones", "on_start on_end"),
    "planned_visit_not_seen": ("home", "phones also on_late on_short on_no_data"),
    "visitor_at_night": ("home", "night_start night_end on_staying phones also"),
}


@pytest.mark.parametrize("name", REQUIRED_AND_OPTIONAL)
def test_release_1_inputs_exist_and_no_new_input_is_required(name):
    required, optional = (set(keys.split()) for keys in REQUIRED_AND_OPTIONAL[name])
    path = BLUEPRINTS / f"automation/visitor_detection/{name}.yaml"
    inputs = load_yaml(path)["blueprint"]["input"]
    assert required | optional <= inputs.keys()
    assert {key for key, field in inputs.items() if "default" not in field} <= required
