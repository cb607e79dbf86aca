"""The `planned_visit_not_seen` blueprint: notifications and their buttons."""

from pathlib import Path

import pytest

from tests.integration.harness import DOOR, get_timestamp

from .conftest import end_visit, simulate_activity_until, start_visit

BUTTONS = CAME, CANCELLED, DONT_KNOW = ["They came", "Cancelled", "Don't know"]
OUTCOMES = {CAME: "seen", CANCELLED: "cancelled"}


@pytest.fixture
def create_automation(planned_home, use_blueprint, phone, tablet):
    return lambda **inputs: use_blueprint(
        "planned_visit_not_seen",
        home=planned_home.device_id,
        phones=[phone.id, tablet.id],
        **inputs,
    )


async def advance_to_time(home, clock):
    await simulate_activity_until(home, get_timestamp(clock), step=300)


def get_event_messages(home):
    """Return the messages of the planned-visit events, by event type."""
    return {
        event["type"].removeprefix("planned_visit_"): event["message"]
        for event in home.events
        if event["type"].startswith("planned_visit_")
    }


async def get_planned_visit(home):
    (planned_visit,) = (await home.get_log())["planned_visits"]
    return planned_visit


async def test_seen_outcome_sends_nothing(planned_home, fake_detector, create_automation, phone):
    await create_automation(on_late=True, on_short=True, on_unsure=True, on_no_data=True)
    await start_visit(planned_home, fake_detector, "09:00")
    await end_visit(planned_home, fake_detector, "09:45")
    await advance_to_time(planned_home, "11:00")
    assert (list(get_event_messages(planned_home)), phone.messages) == (["seen"], [])


async def test_overdue_notification_is_replaced_by_not_seen(planned_home, create_automation, phone):
    await create_automation()
    await advance_to_time(planned_home, "09:20")
    assert (phone.messages, phone.button_titles) == (
        [get_event_messages(planned_home)["overdue"]],
        BUTTONS,
    )
    await planned_home.restart(minutes=1)
    await advance_to_time(planned_home, "11:00")
    await planned_home.restart(minutes=1)
    await advance_to_time(planned_home, "12:00")

    assert (phone.visible_messages, phone.button_titles) == (
        [get_event_messages(planned_home)["not_seen"]],
        BUTTONS,
    )
    assert phone.sound_flags == [True, False]
    call_id = (await get_planned_visit(planned_home))["call_id"]
    assert phone.url == f"/visitor-detection?visitor_detection_call={call_id}"


async def test_overdue_notification_can_be_disabled(planned_home, create_automation, phone):
    await create_automation(on_overdue=False)
    await advance_to_time(planned_home, "11:00")
    assert "overdue" in get_event_messages(planned_home)
    assert phone.messages == [get_event_messages(planned_home)["not_seen"]]


@pytest.mark.slow
@pytest.mark.parametrize("on_late", [False, True])
async def test_late_arrival_replaces_overdue_notification(
    planned_home, fake_detector, create_automation, phone, on_late
):
    await create_automation(on_late=on_late)
    await advance_to_time(planned_home, "09:25")
    await start_visit(planned_home, fake_detector, "09:25")
    assert (phone.visible_messages, phone.button_titles) == (
        [get_event_messages(planned_home)["arrived"]],
        [],
    )
    await end_visit(planned_home, fake_detector, "10:05")
    await advance_to_time(planned_home, "10:20")

    assert phone.visible_messages == [get_event_messages(planned_home)["late"]]
    assert "40 min" in phone.visible_messages[0]
    assert phone.sound_flags == [True, False, False]


@pytest.mark.slow
@pytest.mark.parametrize(("end", "last_event"), [("11:45", "changed"), ("11:10", "updated")])
async def test_arrival_two_hours_late_is_silent(
    planned_home, fake_detector, create_automation, phone, end, last_event
):
    await create_automation()
    await advance_to_time(planned_home, "11:00")
    await start_visit(planned_home, fake_detector, "11:00")
    assert (phone.visible_messages, phone.button_titles) == (
        [get_event_messages(planned_home)["arrived"]],
        BUTTONS,
    )
    await end_visit(planned_home, fake_detector, end)
    await advance_to_time(planned_home, "12:30")

    assert phone.visible_messages == [get_event_messages(planned_home)[last_event]]
    assert (
        "120 min late" if last_event == "changed" else "saw no visit"
    ) in phone.visible_messages[0]
    assert phone.sound_flags == [True, False, False, False]


async def test_outage_replaces_overdue_with_no_data(planned_home, create_automation, phone):
    await create_automation()
    await advance_to_time(planned_home, "09:20")
    await planned_home.set_paused()
    await advance_to_time(planned_home, "11:00")
    assert (phone.visible_messages, phone.sound_flags) == (
        [get_event_messages(planned_home)["no_data"]],
        [True, False],
    )


@pytest.mark.slow
@pytest.mark.parametrize("by_hand", [False, True])
async def test_changed_outcome_replaces_not_seen(
    planned_home, fake_detector, create_automation, phone, by_hand
):
    await create_automation(on_overdue=False)
    await advance_to_time(planned_home, "11:00")
    if by_hand:
        await planned_home.call_action(
            "add_visit", start=get_timestamp("09:00"), end=get_timestamp("09:40")
        )
    else:
        fake_detector.set_candidates((get_timestamp("09:00"), get_timestamp("09:40")))
    await advance_to_time(planned_home, "11:10")

    assert (phone.visible_messages, phone.button_titles) == (
        [get_event_messages(planned_home)["changed"]],
        [],
    )
    assert "40 min" in phone.visible_messages[0]
    assert ("by hand" in phone.visible_messages[0]) == by_hand


async def test_retracted_visit_notifies_of_changed_outcome(
    planned_home, fake_detector, create_automation, phone
):
    await create_automation()
    await start_visit(planned_home, fake_detector, "09:00")
    await end_visit(planned_home, fake_detector, "09:45")
    await advance_to_time(planned_home, "11:00")
    fake_detector.set_candidates()
    await advance_to_time(planned_home, "11:10")
    assert (await get_planned_visit(planned_home))["outcome"] == "not_seen"
    assert (phone.messages, phone.sound_flags) == (
        [get_event_messages(planned_home)["changed"]],
        [True],
    )


@pytest.mark.slow
@pytest.mark.parametrize("enabled", [False, True])
@pytest.mark.parametrize("outcome", ["late", "short", "unsure", "no_data"])
async def test_other_outcomes_notify_only_if_enabled(
    planned_home, fake_detector, create_automation, phone, outcome, enabled
):
    by_default = outcome == "unsure"
    await create_automation(
        on_overdue=False, **{f"on_{outcome}": enabled} if enabled != by_default else {}
    )
    if outcome == "no_data":
        await planned_home.set_paused()
    else:
        visits = {"late": ("09:25", "10:05"), "short": ("09:00", "09:15")}
        start, end = visits.get(outcome, ("08:05", "11:00"))
        await start_visit(planned_home, fake_detector, start)
        await end_visit(planned_home, fake_detector, end)
    await advance_to_time(planned_home, "11:30")

    assert phone.messages == [get_event_messages(planned_home)[outcome]] * enabled
    if enabled:
        assert phone.button_titles == (BUTTONS if outcome in ("unsure", "no_data") else [])


@pytest.mark.slow
@pytest.mark.parametrize("clock", ["09:20", "11:00"])
@pytest.mark.parametrize("button", OUTCOMES)
async def test_answer_updates_log_and_every_phone(
    planned_home, create_automation, phone, tablet, button, clock
):
    await create_automation()
    await advance_to_time(planned_home, clock)
    await planned_home.restart(minutes=1)
    push_count = len(tablet.pushes)
    await phone.press_button(button)
    await tablet.press_button(button, notification=0)
    await advance_to_time(planned_home, "12:00")

    planned_visit = await get_planned_visit(planned_home)
    assert (planned_visit["outcome"], planned_visit["by_hand"]) == (OUTCOMES[button], True)
    assert (tablet.button_titles, tablet.sound_flags[push_count:]) == ([], [False])
    (message,) = tablet.visible_messages
    assert "by hand" in message
    assert "sensors saw a visit" not in message


@pytest.mark.parametrize("answers", [(CAME, CANCELLED), (CANCELLED, CAME)])
async def test_last_of_conflicting_answers_wins_and_is_announced(
    planned_home, create_automation, phone, tablet, answers
):
    await create_automation()
    await advance_to_time(planned_home, "09:20")
    await phone.press_button(answers[0])
    await tablet.press_button(answers[1], notification=0)

    assert (await get_planned_visit(planned_home))["outcome"] == OUTCOMES[answers[1]]
    assert (
        phone.visible_messages
        == tablet.visible_messages
        == [get_event_messages(planned_home)["changed"]]
    )
    assert "This replaces the answer" in phone.visible_messages[0]
    assert (phone.button_titles, phone.sound_flags) == (BUTTONS, [True, False, True])


async def test_answer_for_erased_planned_visit_reveals_no_time(
    planned_home, create_automation, phone
):
    await create_automation()
    await advance_to_time(planned_home, "11:00")
    await planned_home.call_action(
        "forget", start=get_timestamp("08:30"), end=get_timestamp("10:30")
    )
    await phone.press_button(CAME)
    assert phone.visible_messages == [
        "An answer could not be saved. The planned visit may no longer be in the log."
    ]


async def test_other_dwellings_and_buttons_are_ignored(
    hass, planned_home, create_automation, phone
):
    await create_automation()
    await advance_to_time(planned_home, "09:20")
    (overdue,) = planned_home.events
    hass.bus.async_fire("visitor_detection_event", overdue | {"device_id": "another"})
    for data in (
        {},
        {"action": 7},
        {"action": f"VISITOR_DETECTION:another:came:{overdue['call_id']}"},
        {"action": f"VISITOR_DETECTION:{planned_home.device_id}:confirm:{overdue['call_id']}"},
    ):
        hass.bus.async_fire("mobile_app_notification_action", data)
    await planned_home.block_till_done()
    assert (len(phone.pushes), set(planned_home.event_types)) == (1, {"planned_visit_overdue"})


@pytest.mark.slow
@pytest.mark.parametrize("call_id", ["0123456789", "1234567890", "12345e6789"])
async def test_numeric_looking_id_stays_string(
    hass, planned_home, create_automation, phone, call_id
):
    await create_automation()
    await advance_to_time(planned_home, "09:20")
    hass.bus.async_fire("visitor_detection_event", planned_home.events[0] | {"call_id": call_id})
    await planned_home.block_till_done()
    assert phone.url == f"/visitor-detection?visitor_detection_call={call_id}"


@pytest.mark.parametrize("plan_title", ["{{ 1 + 1 }} {0} <i>'\"\\"])
async def test_title_is_not_rendered_as_template_or_html(
    planned_home, create_automation, phone, tablet, plan_title
):
    await create_automation()
    await advance_to_time(planned_home, "09:20")
    assert phone.messages[0].startswith(plan_title)
    assert tablet.messages[0].startswith(plan_title.replace("<", "&lt;"))


async def test_door_opening_suppresses_overdue_notification(planned_home, create_automation, phone):
    await create_automation()
    await advance_to_time(planned_home, "09:05")
    planned_home.pulse_sensors(DOOR)
    await advance_to_time(planned_home, "09:30")
    assert phone.messages == []


@pytest.mark.slow
async def test_seen_outcome_after_missed_one_sends_nothing(
    planned_home, fake_detector, create_automation, phone
):
    await create_automation()
    await advance_to_time(planned_home, "11:00")
    await start_visit(planned_home, fake_detector, "09:00", day=1)
    await end_visit(planned_home, fake_detector, "09:45", day=1)
    await planned_home.advance_by(minutes=20)
    assert (planned_home.event_types[-1], len(phone.pushes)) == ("planned_visit_seen", 2)


@pytest.mark.slow
async def test_dont_know_closes_question_and_keeps_outcome(
    planned_home, create_automation, phone, tablet
):
    await create_automation()
    await advance_to_time(planned_home, "11:00")
    await phone.press_button(DONT_KNOW)
    planned_visit = await get_planned_visit(planned_home)
    assert (planned_visit["outcome"], planned_visit["answer"]) == ("not_seen", "dont_know")
    assert (tablet.button_titles, tablet.sound_flags) == ([], [True, False, False])
    assert tablet.messages[-1].endswith("not known whether they came.")


async def test_dont_know_does_not_replace_answer(planned_home, create_automation, phone, tablet):
    await create_automation()
    await advance_to_time(planned_home, "11:00")
    await phone.press_button(CAME)
    await tablet.press_button(DONT_KNOW, notification=0)
    assert (await get_planned_visit(planned_home))["answer"] == "came"
    assert phone.sound_flags.count(True) == 1


@pytest.mark.slow
@pytest.mark.parametrize(("probability", "is_audible"), [(0.5, False), (0.49, True)])
async def test_probably_kept_visit_is_silent(
    hass, planned_home, create_automation, phone, probability, is_audible
):
    await advance_to_time(planned_home, "11:00")
    await create_automation(on_overdue=False)
    unsure = {
        "type": "planned_visit_unsure",
        "outcome": "unsure",
        "reason": "weak_evidence",
        "probability": probability,
    }
    hass.bus.async_fire("visitor_detection_event", planned_home.events[-1] | unsure)
    await planned_home.block_till_done()
    assert (phone.sound_flags, phone.button_titles) == ([is_audible], BUTTONS)


async def test_visit_that_overlaps_planned_visit_sounds_once(
    hass, planned_home, fake_detector, create_automation, phone, tablet
):
    async def forward_event(event):
        data = {"device_id": planned_home.device_id, "kind": "unexpected_visitor"}
        data |= {"phones": [phone.id, tablet.id], "event": dict(event.data)}
        await hass.services.async_call("visitor_detection", "send_notice", data, blocking=True)

    hass.bus.async_listen("visitor_detection_event", forward_event)
    await create_automation()
    await start_visit(planned_home, fake_detector, "08:05")
    await end_visit(planned_home, fake_detector, "11:00")
    await advance_to_time(planned_home, "11:30")
    assert (await get_planned_visit(planned_home))["reason"] == "company_already_there"
    assert phone.sound_flags.count(True) == 1


async def test_edited_release_2_blueprint_still_runs(tmp_path, planned_home, use_blueprint, phone):
    text = Path(__file__).with_name("planned_visit_not_seen_2.0.yaml").read_text("utf-8")
    path = tmp_path / "blueprints/automation/visitor_detection/edited.yaml"
    path.write_text(text.replace("They came", "Carer came"), "utf-8")
    await use_blueprint("edited", home=planned_home.device_id, phones=[phone.id])
    await advance_to_time(planned_home, "09:20")
    await phone.press_button("Carer came")
    assert (await get_planned_visit(planned_home))["outcome"] == "seen"
    assert phone.sound_flags == [True, False]
