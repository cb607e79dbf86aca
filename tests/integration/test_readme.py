"""The first automation in the README works as described."""

import re

from homeassistant.setup import async_setup_component
from pytest_homeassistant_custom_component.common import async_mock_service
import yaml

from tools.instance import REPOSITORY_ROOT

EXAMPLE = re.search(
    r"```yaml\n(.*?)```", (REPOSITORY_ROOT / "README.md").read_text("utf-8"), re.DOTALL
)[1]


async def test_readme_automation_fires_for_reported_visit(home, hass):
    assert await async_setup_component(hass, "automation", {"automation": yaml.safe_load(EXAMPLE)})
    notifications = async_mock_service(hass, "persistent_notification", "create")
    await home.call_action("someone_is_here")
    await home.call_action("alone_now")
    await hass.async_block_till_done()
    assert len(notifications) == 1
    assert home.event_types == ["visit_started", "visit_retracted"]
