"""The `unexpected_visitor` blueprint, for visits that match no planned visit."""

import pytest

from tests.integration.harness import format_local_time, get_timestamp

from .conftest import end_visit, simulate_activity_until, start_visit

START_MESSAGE = "The sensors suggest an unplanned visit that began at 10:30."
END_MESSAGE = "The sensors suggest an unplanned visit from 10:30 to 11:15 (45 min)."
RETRACTION_MESSAGE = "Withdrawn: what began at 10:30 no longer counts as a visit."


@pytest.fixture
def create_automation(harness, use_blueprint, phone):
    return lambda **inputs: use_blueprint(
        "unexpected_visitor", home=harness.device_id, phones=[phone.id], **inputs
    )


async def test_start_sounds_and_end_is_silent(home, fake_detector, create_automation, phone):
    await create_automation()
    await start_visit(home, fake_detector, "10:30")
    await home.restart(minutes=1)
    await end_visit(home, fake_detector, "11:15")
    assert (phone.messages, phone.sound_flags) == ([START_MESSAGE, END_MESSAGE], [True, False])
    assert phone.visible_messages == [END_MESSAGE]
    assert phone.url == f"/visitor-detection?visitor_detection_visit={home.events[0]['visit_id']}"


async def test_visit_detected_after_its_end_sounds_once(
    home, fake_detector, create_automation, phone
):
    await create_automation()
    await home.advance_to(get_timestamp("11:20"), step=600)
    fake_detector.set_candidates((get_timestamp("10:30"), get_timestamp("11:15")))
    await home.advance_by(minutes=2)
    assert (phone.messages, phone.sound_flags) == ([END_MESSAGE], [True])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("limits", "expected_messages"),
    [({}, [RETRACTION_MESSAGE]), ({"long": 60}, []), ({"repeated": 2}, [])],
)
async def test_only_notified_visit_is_retracted(
    home, fake_detector, create_automation, phone, limits, expected_messages
):
    await create_automation(**limits)
    await start_visit(home, fake_detector, "10:30")
    fake_detector.set_candidates()
    await home.advance_by(minutes=2)
    assert (home.event_types[-1], phone.visible_messages) == ("visit_retracted", expected_messages)


@pytest.mark.slow
@pytest.mark.parametrize("limits", [{}, {"repeated": 3}, {"several": True}])
async def test_long_visit_notifies_once_while_ongoing(
    home, fake_detector, create_automation, phone, limits
):
    await create_automation(long=20, **limits)
    await start_visit(home, fake_detector, "10:30")
    await home.advance_to(get_timestamp("10:49"))
    assert phone.messages == []
    await home.advance_to(get_timestamp("10:55"))
    await home.restart(minutes=1)
    await home.advance_to(get_timestamp("11:05"))
    await end_visit(home, fake_detector, "11:15")
    assert phone.messages == [f"{START_MESSAGE} At 10:50 it had lasted 20 min.", END_MESSAGE]
    assert phone.sound_flags == [True, False]


@pytest.mark.slow
@pytest.mark.parametrize("limit", [{"long": 60}, {"repeated": 2}, {"several": True}])
async def test_visit_below_limit_sends_nothing(
    home, fake_detector, create_automation, phone, limit
):
    await create_automation(**limit)
    await start_visit(home, fake_detector, "10:30")
    await end_visit(home, fake_detector, "11:15")
    assert (home.event_types, phone.messages) == (["visit_started", "visit_ended"], [])


async def test_repeated_visit_includes_count(home, fake_detector, create_automation, phone):
    await create_automation(repeated=2)
    await home.call_action(
        "add_visit", start=get_timestamp("09:00", -1), end=get_timestamp("10:00", -1)
    )
    await home.call_action(
        "add_visit", start=get_timestamp("19:00", -1), end=get_timestamp("20:00", -1)
    )
    await start_visit(home, fake_detector, "10:30")
    assert phone.messages == [f"{START_MESSAGE} Unplanned visits in 24 hours: 2."]


@pytest.mark.slow
@pytest.mark.parametrize("limits", [{}, {"repeated": 3}])
async def test_several_visitors_detected_at_end_notify(
    home, fake_detector, create_automation, phone, limits
):
    await create_automation(several=True, **limits)
    await start_visit(home, fake_detector, "10:30")
    await end_visit(home, fake_detector, "11:15", multiple_visitors=True)
    assert phone.messages == [f"{END_MESSAGE} There seem to have been several visitors."]
    assert phone.sound_flags == [True]


async def test_manual_visit_is_attributed_to_user(home, create_automation, phone):
    await create_automation()
    await home.call_action("someone_is_here")
    assert phone.messages == ["Entered by hand: an unplanned visit that began at 08:02."]


async def test_manual_end_is_attributed_to_user(home, fake_detector, create_automation, phone):
    await create_automation()
    await start_visit(home, fake_detector, "10:30")
    await home.call_action("alone_now")
    assert phone.messages[-1].endswith("to 10:37 (7 min). The end was entered by hand.")


@pytest.mark.slow
@pytest.mark.parametrize("limits", [{}, {"long": 20}, {"repeated": 1}])
async def test_only_unplanned_visit_notifies(
    planned_home, fake_detector, create_automation, phone, limits
):
    await create_automation(**limits)
    await start_visit(planned_home, fake_detector, "09:00")
    await planned_home.advance_to(get_timestamp("09:40"))
    await end_visit(planned_home, fake_detector, "09:40")
    assert phone.messages == []
    await start_visit(planned_home, fake_detector, "10:30")
    await end_visit(planned_home, fake_detector, "11:15")
    (message,) = phone.visible_messages
    assert message.startswith(END_MESSAGE)


@pytest.mark.slow
async def test_late_match_is_left_to_planned_visit_notice(
    planned_home, fake_detector, create_automation, phone
):
    await create_automation()
    await simulate_activity_until(planned_home, get_timestamp("10:30"), step=300)
    await start_visit(planned_home, fake_detector, "10:30")
    await end_visit(planned_home, fake_detector, "11:15")
    assert "visit_reassigned" in planned_home.event_types
    assert phone.messages == []


@pytest.mark.slow
@pytest.mark.parametrize("end", ["10:40", "12:00"])
async def test_possible_late_match_that_stays_unplanned_sounds_once(
    planned_home, fake_detector, create_automation, phone, end
):
    await create_automation()
    await simulate_activity_until(planned_home, get_timestamp("10:30"), step=300)
    await start_visit(planned_home, fake_detector, "10:30")
    await simulate_activity_until(planned_home, get_timestamp(end), step=300)
    await end_visit(planned_home, fake_detector, end)
    (message,) = phone.visible_messages
    assert message.startswith(f"The sensors suggest an unplanned visit from 10:30 to {end}")
    assert phone.sound_flags.count(True) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("limits", "expected_count"), [({}, 1), ({"long": 30}, 1), ({"long": 60}, 0)]
)
async def test_unmatching_ended_visit_notifies(
    planned_home, fake_detector, create_automation, phone, limits, expected_count
):
    await create_automation(**limits)
    await start_visit(planned_home, fake_detector, "09:00")
    await end_visit(planned_home, fake_detector, "09:45")
    await simulate_activity_until(planned_home, get_timestamp("11:00"), step=600)
    call_id = planned_home.events[0]["call_id"]
    response = await planned_home.call_action("answer_call", call_id=call_id, answer="did_not_come")
    await planned_home.restart(minutes=2)
    end_message = "The sensors suggest an unplanned visit from 09:00 to 09:45 (45 min)."
    assert (phone.messages, phone.sound_flags) == (
        [end_message] * expected_count,
        [True] * expected_count,
    )
    await planned_home.call_action("undo_correction", correction_id=response["correction_id"])
    assert (
        phone.visible_messages
        == ["The visit that began at 09:00 now counts as a planned visit."] * expected_count
    )
    assert phone.sound_flags == [True, False] * expected_count


async def test_revised_end_is_replaced_silently(home, fake_detector, create_automation, phone):
    await create_automation()
    await start_visit(home, fake_detector, "10:30")
    await end_visit(home, fake_detector, "11:50")
    await end_visit(home, fake_detector, "11:15")
    await simulate_activity_until(home, get_timestamp("12:40"), step=600)
    assert (phone.visible_messages, phone.sound_flags) == ([END_MESSAGE], [True, False, False])


async def test_unmatching_ongoing_visit_notifies(
    planned_home, fake_detector, create_automation, phone
):
    await create_automation()
    await start_visit(planned_home, fake_detector, "09:00")
    await planned_home.call_action(
        "answer_call", call_id=planned_home.events[0]["call_id"], answer="cancelled"
    )
    await planned_home.advance_by(minutes=3)
    assert (phone.messages, phone.sound_flags) == (
        [START_MESSAGE.replace("10:30", "09:00")],
        [True],
    )


async def test_duration_matches_displayed_times(home, fake_detector, create_automation, phone):
    await create_automation()
    await home.advance_to(get_timestamp("11:20"), step=600)
    fake_detector.set_candidates((get_timestamp("10:30") + 50, get_timestamp("11:15") + 5))
    await home.advance_by(minutes=2)
    assert phone.messages == [END_MESSAGE]


async def test_company_after_carer_notifies(
    hass, planned_home, fake_detector, create_automation, phone
):
    await create_automation()
    await start_visit(planned_home, fake_detector, "09:00")
    handover = {
        "type": "visit_reassigned",
        "other_company_since": format_local_time(get_timestamp("09:05")),
    }
    hass.bus.async_fire("visitor_detection_event", planned_home.events[0] | handover)
    await planned_home.block_till_done()
    assert (phone.messages, phone.sound_flags) == (
        [START_MESSAGE.replace("10:30", "09:05")],
        [True],
    )
