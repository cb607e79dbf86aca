"""Blueprints are installed automatically, and updates keep a user's edits."""

from pathlib import Path
import shutil
from unittest.mock import patch

from homeassistant.components.automation.helpers import async_get_blueprints
from homeassistant.components.blueprint import BLUEPRINT_SCHEMA, Blueprint
from homeassistant.setup import async_setup_component
from homeassistant.util.yaml import parse_yaml
import pytest

from custom_components.visitor_detection.storage import blueprints

from .harness import get_timestamp

NAME = "guest_mode.yaml"
SHIPPED_PATH = f"visitor_detection/{NAME}"
IMPORTED_PATH = f"visitor-detection/{NAME}"
RELEASE_1 = (Path(__file__).parent / "fixtures/guest_mode_1.0.yaml").read_text()
CURRENT = (blueprints.BUNDLED_DIRECTORY / NAME).read_text()
NEXT = CURRENT.replace("name: ", "name:  ", 1) + "# The next release\n"


def normalize_as_import(text):
    """Return `text` as Home Assistant saves it when it imports a blueprint."""
    return Blueprint(parse_yaml(text), schema=BLUEPRINT_SCHEMA).yaml()


class BlueprintDirectory:
    def __init__(self, hass, root):
        self.hass = hass
        self.path = root / "blueprints/automation"
        self.shipped = root / "shipped"

    def write_file(self, path, text):
        (self.path / path).parent.mkdir(parents=True, exist_ok=True)
        (self.path / path).write_text(text)

    @property
    def texts(self):
        return {
            str(path.relative_to(self.path)): path.read_text() for path in self.path.rglob("*.yaml")
        }

    async def install(self, text=CURRENT):
        (self.shipped / NAME).write_text(text)
        self.hass.config.components.add("automation")
        with patch.object(blueprints, "BUNDLED_DIRECTORY", self.shipped):
            await blueprints.async_install_blueprints(self.hass)


@pytest.fixture
def directory(hass, tmp_path):
    hass.config.config_dir = str(tmp_path)
    (tmp_path / "shipped").mkdir()
    return BlueprintDirectory(hass, tmp_path)


async def test_blueprints_are_installed_beside_core_blueprints(
    harness, fake_detector, directory, hass
):
    await async_setup_component(hass, "automation", {})
    await harness.block_till_done()
    await harness.set_up()
    listed = await async_get_blueprints(hass).async_get_blueprints()
    shipped = {f"visitor_detection/{path.name}" for path in blueprints.BUNDLED_DIRECTORY.iterdir()}
    assert listed.keys() > shipped | {"homeassistant/motion_light.yaml"}
    assert all(isinstance(blueprint, Blueprint) for blueprint in listed.values())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "text"),
    [
        (SHIPPED_PATH, RELEASE_1),
        (SHIPPED_PATH, RELEASE_1.replace("\n", "\r\n")),
        (IMPORTED_PATH, normalize_as_import(RELEASE_1)),
        ("mine/guests.yaml", normalize_as_import(RELEASE_1)),
    ],
    ids=["unpacked", "windows", "imported", "renamed"],
)
async def test_unedited_copy_is_updated_in_place(directory, path, text):
    directory.write_file(path, text)
    await directory.install()
    assert directory.texts == {path: CURRENT}
    await directory.install(NEXT)
    assert directory.texts == {path: NEXT}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("max: 50", "max: 5"),
        ("max: 50", "max: 50 # mine"),
        ("input_boolean, ", ""),
        ("multiple: true", "multiple: false"),
        ("mode: queued", "mode: [broken"),
    ],
)
async def test_edited_copy_is_kept(directory, old, new):
    directory.write_file(SHIPPED_PATH, edited := RELEASE_1.replace(old, new))
    await directory.install()
    await directory.install(NEXT)
    assert directory.texts == {SHIPPED_PATH: edited}


async def test_edited_import_is_kept_beside_shipped_blueprint(directory):
    directory.write_file(
        IMPORTED_PATH, edited := normalize_as_import(RELEASE_1).replace("max: 50", "max: 5")
    )
    await directory.install()
    assert directory.texts == {IMPORTED_PATH: edited, SHIPPED_PATH: CURRENT}


async def test_deleted_blueprint_is_not_reinstalled(directory):
    await directory.install()
    shutil.rmtree(directory.path)
    await directory.install()
    await directory.install(NEXT)
    assert directory.texts == {}


async def test_failed_installation_is_retried(directory, caplog):
    directory.write_file("visitor_detection", "A file with the directory's name")
    await directory.install()
    assert "could not be installed" in caplog.text
    (directory.path / "visitor_detection").unlink()
    await directory.install()
    assert directory.texts == {SHIPPED_PATH: CURRENT}


@pytest.mark.slow
async def test_release_1_automation_uses_updated_blueprint(home, fake_detector, directory, hass):
    directory.write_file(IMPORTED_PATH, normalize_as_import(RELEASE_1))
    inputs = {"home": home.device_id, "switches": ["input_boolean.guests"]}
    config = {
        "automation": {
            "alias": "Guests",
            "use_blueprint": {"path": IMPORTED_PATH, "input": inputs},
        },
        "input_boolean": {"guests": None},
    }
    for domain in ("homeassistant", *config):
        await async_setup_component(hass, domain, config)
    with patch("homeassistant.config.load_yaml_config_file", return_value=config):
        await directory.install()
    active_config = hass.data["automation"].get_entity("automation.guests").raw_config
    assert active_config["trace"] == parse_yaml(CURRENT)["trace"]
    fake_detector.set_candidates((get_timestamp("08:01"), None))
    await home.advance_by(minutes=2)
    assert hass.states.get("input_boolean.guests").state == "on"
