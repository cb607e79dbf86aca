"""Responses for Assist and LLM agents. The browser tests cover real sentence matching."""

from unittest.mock import Mock

from homeassistant.components.homeassistant.exposed_entities import async_expose_entity
from homeassistant.core import Context
from homeassistant.helpers import llm
from homeassistant.setup import async_setup_component
import pytest
from pytest_homeassistant_custom_component.common import MockUser, mock_component, mock_platform

from custom_components.visitor_detection.llm import async_get_tools

from .calendar_harness import build_event
from .harness import DOOR, SENSORS, format_local_time, get_timestamp

MISSING_DATA_SENTENCE = "Data is missing for part of the time, so someone may have come unseen."


class FakeAgent:
    """Replaces the default conversation agent, whose requirements are not installed."""

    def __init__(self, harness):
        self.harness = harness
        self.actions = {}

    async def attach(self, hass, config, action, info):
        self.actions[config["id"]] = action
        return lambda: self.actions.pop(config["id"])

    async def expose(self, exposed=True):
        home = self.harness
        async_expose_entity(home.hass, "conversation", home.get_entity_id("visits"), exposed)
        await home.block_till_done()

    async def ask(self, question, language="en", user_id=None):
        user_input = {"language": language, "context": {"user_id": user_id}}
        result = await self.actions[question](
            {"trigger": {"id": question, "user_input": user_input}}
        )
        return result.conversation_response


@pytest.fixture
async def agent(harness, hass):
    agent = FakeAgent(harness)
    await async_setup_component(hass, "homeassistant", {})
    platform = Mock(spec=["async_attach_trigger"], async_attach_trigger=agent.attach)
    mock_platform(hass, "conversation.trigger", platform)
    mock_component(hass, "conversation")
    return agent


async def call_tool(hass, user_id=None, **arguments):
    context = llm.LLMContext("test", Context(user_id), "en", "conversation", None)
    if (llm_tools := async_get_tools(hass, context, llm.LLM_API_ASSIST)) is None:
        return None
    (tool,) = llm_tools.tools
    return await tool.async_call(hass, llm.ToolInput(tool.name, arguments), context)


async def test_sentences_and_tool_require_exposed_calendar(agent, home, hass):
    assert (agent.actions, await call_tool(hass)) == ({}, None)
    await agent.expose()
    assert await agent.ask("last_visit") == (
        "No visit has been logged so far. The sensors can miss a quiet visit."
    )
    await agent.expose(False)
    assert (agent.actions, await call_tool(hass)) == ({}, None)


@pytest.mark.slow
async def test_last_visit_response_has_local_times_and_caveats(agent, home, fake_detector):
    await agent.expose()
    await home.call_action(
        "add_visit", start=get_timestamp("22:00", -1), end=get_timestamp("01:00")
    )
    assert await agent.ask("last_visit") == (
        f"The last visit was entered by hand: yesterday from 22:00 to today, 01:00."
        f" {MISSING_DATA_SENTENCE}"
    )
    fake_detector.set_candidates((get_timestamp("08:01"), None))
    await home.advance_by(minutes=2)
    assert await agent.ask("last_visit", "de") == (
        "Die Sensoren sahen heute um 08:01 einen Besuch beginnen. Er dauert noch an."
    )
    fake_detector.set_candidates((get_timestamp("08:01"), get_timestamp("08:04")))
    await home.advance_by(minutes=2)
    assert await agent.ask("today") == (
        "Without a care plan to check, I cannot tell who came. The last visit that the sensors saw"
        " was today from 08:01 to 08:04. The sensors can miss a quiet visit."
    )
    await home.set_paused()
    assert (await agent.ask("last_visit")).endswith(MISSING_DATA_SENTENCE)
    await home.unload_entry()
    assert "not running" in await agent.ask("last_visit")


@pytest.mark.slow
async def test_carer_response_lists_each_planned_visit(agent, unconfigured_harness):
    calendar_harness = unconfigured_harness
    calendar_harness.care_calendar.events.append(build_event("18:00", "18:30", "Supper"))
    await calendar_harness.set_up()
    await agent.expose()
    assert await agent.ask("today") == "Still to come: Carer (09:00)."
    await calendar_harness.detect_visit("09:00", "09:30")
    await calendar_harness.advance_to("10:15")
    assert await agent.ask("today") == (
        "Carer (09:00): The sensors saw a visit of 30 min, from 09:00 to 09:30."
        " Still to come: Supper (18:00)."
    )
    assert (await agent.ask("yesterday")).startswith("I know of no planned visit yesterday.")


@pytest.mark.slow
async def test_outage_is_reported_as_missing_data(agent, calendar_harness, hass):
    await agent.expose()
    for sensor in (*SENSORS, DOOR):
        calendar_harness.home.set_state(sensor, "unavailable")
    await calendar_harness.home.advance_to(get_timestamp("10:30"), step=300)
    no_data_sentence = "Carer (09:00): There is too little data to tell whether anyone came."
    assert await agent.ask("today") == no_data_sentence
    assert (
        await agent.ask("last_visit")
        == f"No visit has been logged so far. {no_data_sentence} {MISSING_DATA_SENTENCE}"
    )
    (home,) = (await call_tool(hass)).data["homes"]
    assert (home["log"]["planned_visits"], home["log"]["visits"]) == (no_data_sentence, [])
    assert home["log"]["times_without_data"][-1]["end"] > format_local_time(get_timestamp("10:25"))


async def test_responses_respect_user_permissions(agent, calendar_harness, hass):
    await agent.expose()
    user = MockUser().add_to_hass(hass)
    assert await agent.ask("today", user_id=user.id) == "You are not allowed to see the visits."
    assert (await call_tool(hass, user.id)).error
    user.mock_policy(
        {"entities": {"entity_ids": {calendar_harness.home.get_entity_id("visits"): True}}}
    )
    assert (await agent.ask("today", user_id=user.id)).startswith("Without a care plan")


async def test_tool_accepts_only_past_dates(agent, home, hass):
    await agent.expose()
    await home.call_action(
        "add_visit",
        start=get_timestamp("10:00", -3),
        end=get_timestamp("11:00", -3),
        note="Private",
    )
    (response,) = (await call_tool(hass, date="2026-02-27")).data["homes"]
    assert [visit["start"] for visit in response["log"]["visits"]] == ["2026-02-27T10:00:00+01:00"]
    assert "on Fri 27 Feb" in response["log"]["last_visit"]
    assert "Private" not in str(response)
    for invalid_date in ("Friday", "2026-03-03", "0001-01-01"):
        assert (await call_tool(hass, date=invalid_date)).error
