"""Questions in the card's overview, in `get_visits`, and through `answer_question`."""

from homeassistant.core import Context
from homeassistant.exceptions import ServiceValidationError, Unauthorized
import pytest

from custom_components.visitor_detection.engine.detectors.base import Question
from tests.integration.harness import format_local_time, get_timestamp


@pytest.fixture
async def question_id(home, fake_detector):
    """The id of an open question about 08:05 to 08:20, in which no visit is logged."""
    await home.advance_to(get_timestamp("08:30"))
    fake_detector.questions = (Question(get_timestamp("08:05"), get_timestamp("08:20"), home.now),)
    await home.advance_by(minutes=2)
    fake_detector.questions = ()
    (question,) = (await home.get_log())["open_questions"]
    assert question["start"] == format_local_time(get_timestamp("08:05"))
    return question["question_id"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("answer", "expected_answer"),
    [("yes", "yes"), (True, "yes"), (False, "no"), ("dont_know", "dont_know")],
)
async def test_answer_closes_question_until_undone(
    home, question_id, send_command, answer, expected_answer
):
    await home.restart()
    (question,) = (await send_command("overview"))["questions"]
    assert question["question_id"] == question_id
    await home.call_action("answer_question", question_id=question_id, answer=answer)
    overview = await send_command("overview")
    assert (overview["questions"], overview["last_answer"]["answer"]) == ([], expected_answer)
    assert len(await home.get_visits()) == (expected_answer == "yes")
    with pytest.raises(ServiceValidationError, match="has been answered"):
        await home.call_action("answer_question", question_id=question_id, answer="no")

    correction_id = overview["last_answer"]["correction_id"]
    await home.call_action("undo_correction", correction_id=correction_id)
    overview = await send_command("overview")
    assert (overview["questions"], overview["last_answer"]) == ([question], None)


async def test_answer_requires_control(home, question_id, restrict_user, hass_admin_user):
    restrict_user(home.get_entity_id("visits"), policy={"read": True})
    context = Context(user_id=hass_admin_user.id)
    with pytest.raises(Unauthorized):
        await home.call_action("answer_question", context, question_id=question_id, answer="yes")


async def test_forget_erases_question(home, question_id):
    await home.call_action("forget", start=get_timestamp("08:10"), end=get_timestamp("08:12"))
    assert (await home.get_log())["open_questions"] == []
    with pytest.raises(ServiceValidationError, match="no question"):
        await home.call_action("answer_question", question_id=question_id, answer="yes")
