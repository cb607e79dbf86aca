"""The `notify_on_visit` blueprint: notifications and their buttons."""

import pytest

from tests.integration.harness import get_timestamp

from .conftest import simulate_activity_until

YES = "Yes, a visit"
NO = "No, not a visit"
CONFIRMATIONS = {
    YES: "Confirmed by hand: a visit from 08:10 to 08:49 (39 min).",
    NO: "Entered by hand: what began at 08:10 was not a visit.",
}
SOURCES = {YES: ["confirmed"], NO: []}
CONFLICT_MESSAGE = "The answers differ, and the last one counts."
SAVE_FAILED_MESSAGE = "An answer could not be saved. The visit may no longer be in the log."


@pytest.fixture
def create_automation(home, use_blueprint, phone):
    return lambda **inputs: use_blueprint(
        "notify_on_visit", **{"home": home.device_id, "phones": [phone.id]} | inputs
    )


async def report_arrival(home, script):
    await home.advance_to(get_timestamp("08:15"))
    script.set_candidates((get_timestamp("08:10"), None))
    await home.advance_by(minutes=2)


async def report_departure(home, script):
    await home.advance_to(get_timestamp("08:55"))
    script.set_candidates((get_timestamp("08:10"), get_timestamp("08:49")))
    await home.advance_by(minutes=2)


@pytest.mark.slow
async def test_end_replaces_start_on_every_phone(
    home, fake_detector, create_automation, phone, tablet
):
    await create_automation(phones=[phone.id, tablet.id])
    await report_arrival(home, fake_detector)
    await home.restart(minutes=2)
    await report_departure(home, fake_detector)

    assert phone.messages == [
        "The sensors suggest a visit that began at 08:10. Was this a visit?",
        "The sensors suggest a visit from 08:10 to 08:49 (39 min). Was this a visit?",
    ]
    assert tablet.messages == phone.messages
    assert phone.visible_messages == phone.messages[1:]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("disabled_input", "expected_text"), [("on_start", "39 min"), ("on_end", "began at 08:10")]
)
async def test_start_or_end_can_be_disabled(
    home, fake_detector, create_automation, phone, disabled_input, expected_text
):
    await create_automation(**{disabled_input: False})
    await report_arrival(home, fake_detector)
    await report_departure(home, fake_detector)
    (message,) = phone.messages
    assert expected_text in message


@pytest.mark.slow
@pytest.mark.parametrize("on_end", [True, False])
async def test_visit_detected_after_its_end_notifies_once(
    home, fake_detector, create_automation, phone, on_end
):
    await create_automation(on_end=on_end)
    await report_departure(home, fake_detector)
    (message,) = phone.messages
    assert "from 08:10 to 08:49" in message


@pytest.mark.slow
@pytest.mark.parametrize(("button", "sources"), [(YES, ["confirmed"]), (NO, [])])
async def test_answer_applies_after_restart(
    hass, home, fake_detector, create_automation, phone, button, sources
):
    await create_automation()
    await report_arrival(home, fake_detector)
    await report_departure(home, fake_detector)
    await home.restart(hours=24)
    for action in ("turn_off", "turn_on"):
        await hass.services.async_call("automation", action, {"entity_id": "all"}, blocking=True)

    await phone.press_button(button, notification=0)
    assert [visit["source"] for visit in await home.get_visits()] == sources


async def test_retraction_replaces_notification(home, fake_detector, create_automation, phone):
    await create_automation()
    await report_arrival(home, fake_detector)
    fake_detector.set_candidates()
    await home.advance_by(minutes=2)

    assert phone.visible_messages == ["Withdrawn: what began at 08:10 no longer counts as a visit."]
    assert phone.button_titles == []


async def test_manual_visit_has_no_buttons(home, create_automation, phone):
    await create_automation()
    await home.call_action("someone_is_here")
    assert phone.messages == ["Entered by hand: a visit that began at 08:02."]
    assert phone.button_titles == []


async def test_other_dwellings_and_buttons_are_ignored(
    hass, home, fake_detector, create_automation, phone
):
    await create_automation()
    await report_arrival(home, fake_detector)
    (started,) = home.events
    hass.bus.async_fire("visitor_detection_event", started | {"device_id": "another"})
    for data in (
        {},
        {"action": 7},
        {"action": f"VISITOR_DETECTION:another:reject:{started['visit_id']}"},
    ):
        hass.bus.async_fire("mobile_app_notification_action", data)
    await home.block_till_done()
    assert len(phone.pushes) == len(await home.get_visits()) == 1


async def test_answer_has_notification_origin(home, fake_detector, create_automation, phone):
    await create_automation()
    await report_arrival(home, fake_detector)
    await phone.press_button(YES)
    (correction,) = (await home.call_action("get_visits", include_corrections=True))["corrections"]
    assert (correction["kind"], correction["origin"]) == ("confirm", "notification")


@pytest.mark.slow
@pytest.mark.parametrize("button", [YES, NO])
async def test_answer_silently_replaces_question(
    home, fake_detector, create_automation, phone, tablet, button
):
    await create_automation(phones=[phone.id, tablet.id])
    await report_departure(home, fake_detector)
    await phone.press_button(button)
    assert (tablet.visible_messages, tablet.button_titles) == ([CONFIRMATIONS[button]], [])
    assert tablet.sound_flags == [True, False]


@pytest.mark.slow
@pytest.mark.parametrize("answers", [(YES, NO), (NO, YES), (NO, YES, NO), (YES, NO, YES)])
async def test_last_of_conflicting_answers_wins_and_is_announced(
    home, fake_detector, create_automation, phone, tablet, answers
):
    await create_automation(phones=[phone.id, tablet.id])
    await report_departure(home, fake_detector)
    for device, answer in zip((phone, tablet, phone), answers, strict=False):
        await device.press_button(answer, notification=0)

    assert [visit["source"] for visit in await home.get_visits()] == SOURCES[answers[-1]]
    assert (
        phone.visible_messages
        == tablet.visible_messages
        == [f"{CONFLICT_MESSAGE} {CONFIRMATIONS[answers[-1]]}"]
    )
    assert (phone.button_titles, phone.sound_flags[-1]) == ([YES, NO, "Don't know"], True)
    assert len(phone.pushes) == 1 + len(answers)


async def test_yes_after_no_restores_ongoing_visit(
    home, fake_detector, create_automation, phone, tablet
):
    await create_automation(phones=[phone.id, tablet.id])
    await report_arrival(home, fake_detector)
    await phone.press_button(NO)
    await tablet.press_button(YES, notification=0)
    assert home.get_state("visitor_present") == "on"
    assert phone.visible_messages == [
        f"{CONFLICT_MESSAGE} Confirmed by hand: a visit that began at 08:10."
    ]


@pytest.mark.slow
@pytest.mark.parametrize("button", [YES, NO])
async def test_repeated_answer_is_not_conflict(
    home, fake_detector, create_automation, phone, tablet, button
):
    await create_automation(phones=[phone.id, tablet.id])
    await report_departure(home, fake_detector)
    await phone.press_button(button)
    await tablet.press_button(button, notification=0)
    assert phone.visible_messages == [CONFIRMATIONS[button]]
    assert not any(phone.sound_flags[1:])


@pytest.mark.slow
@pytest.mark.parametrize("answers", [(YES, NO), (NO, YES)])
async def test_conflict_is_announced_with_one_automation_per_phone(
    home, fake_detector, use_blueprint, phone, tablet, answers
):
    await use_blueprint("notify_on_visit", per_phone=(phone, tablet), home=home.device_id)
    await report_departure(home, fake_detector)
    for device, answer in zip((phone, tablet), answers, strict=True):
        await device.press_button(answer, notification=0)
    assert (
        phone.visible_messages
        == tablet.visible_messages
        == [f"{CONFLICT_MESSAGE} {CONFIRMATIONS[answers[-1]]}"]
    )


async def test_answer_for_erased_visit_reveals_no_time(
    home, fake_detector, create_automation, phone
):
    await create_automation()
    await report_departure(home, fake_detector)
    await home.call_action("forget", start=get_timestamp("08:00"), end=get_timestamp("08:55"))
    await phone.press_button(YES, notification=0)
    assert (phone.visible_messages, phone.button_titles) == ([SAVE_FAILED_MESSAGE], [])


async def test_answer_can_be_retried_after_entry_loads(
    home, fake_detector, create_automation, phone
):
    await create_automation()
    await report_departure(home, fake_detector)
    await home.unload_entry()
    await phone.press_button(YES)
    assert phone.visible_messages == [SAVE_FAILED_MESSAGE]
    await home.load_entry()
    await phone.press_button(YES)
    assert phone.visible_messages == [CONFIRMATIONS[YES]]


async def test_manual_end_is_attributed_to_user(home, fake_detector, create_automation, phone):
    await create_automation()
    await report_arrival(home, fake_detector)
    await home.call_action("alone_now")
    (message,) = phone.visible_messages
    assert "from 08:10 to 08:17 (7 min). The end was entered by hand." in message


async def test_times_on_other_days_include_date(home, fake_detector, create_automation, phone):
    await create_automation()
    await simulate_activity_until(home, get_timestamp("22:00"))
    fake_detector.set_candidates((get_timestamp("21:50"), None))
    await simulate_activity_until(home, get_timestamp("01:00", 1))
    fake_detector.set_candidates((get_timestamp("21:50"), get_timestamp("00:55", 1)))
    await home.advance_by(minutes=2)
    assert "from Mon 2 Mar 21:50 to Tue 3 Mar 00:55 (3 h 05 min)." in phone.messages[-1]


async def test_end_during_restart_is_notified(home, fake_detector, create_automation, phone):
    await create_automation()
    await report_arrival(home, fake_detector)
    fake_detector.set_candidates((get_timestamp("08:10"), get_timestamp("08:17")))
    await home.restart(hours=5)
    await home.advance_by(minutes=2)
    (message,) = phone.visible_messages
    assert "from 08:10 to 08:17" in message


@pytest.mark.slow
async def test_dont_know_removes_question_and_keeps_visit(
    home, fake_detector, create_automation, phone
):
    await create_automation()
    await report_departure(home, fake_detector)
    await phone.press_button("Don't know")
    assert phone.visible_messages == ["The sensors suggest a visit from 08:10 to 08:49 (39 min)."]
    assert (phone.button_titles, phone.sound_flags) == ([], [True, False])
    assert [visit["source"] for visit in await home.get_visits()] == ["detected"]
