"""The `weekly_digest` blueprint, which summarizes the report and the trend."""

from collections import defaultdict

import pytest

from custom_components.visitor_detection.engine.aggregates import Trend
from custom_components.visitor_detection.engine.detectors.base import Question
from custom_components.visitor_detection.engine.reporting.catalog import MessageCatalog
from custom_components.visitor_detection.engine.units import HOUR
from custom_components.visitor_detection.notices.summaries import _describe_week
from tests.integration.harness import DOOR, get_timestamp

from .conftest import end_visit, simulate_activity_until, start_visit


@pytest.fixture
def create_automation(harness, use_blueprint, phone):
    return lambda **inputs: use_blueprint(
        "weekly_digest", home=harness.device_id, phones=[phone.id], **inputs
    )


@pytest.mark.slow
async def test_digest_counts_outcomes(planned_home, fake_detector, create_automation, phone):
    await create_automation(weekday="tue", time="08:00:00")
    for day, start, end in ((1, "09:00", "09:45"), (2, "09:25", "10:05"), (2, "15:00", "17:30")):
        await start_visit(planned_home, fake_detector, start, day)
        await end_visit(planned_home, fake_detector, end, day)
    planned_home.pulse_sensors(DOOR)
    await simulate_activity_until(planned_home, get_timestamp("08:00", 4))
    await planned_home.set_paused()
    await simulate_activity_until(planned_home, get_timestamp("13:00", 4))
    await planned_home.set_paused(False)
    await simulate_activity_until(planned_home, get_timestamp("13:00", 7))
    await planned_home.call_action(
        "answer_call", call_id=planned_home.events[-1]["call_id"], answer="cancelled"
    )
    await simulate_activity_until(planned_home, get_timestamp("09:00", 8))

    assert phone.visible_messages == [
        (
            "The last 7 days. Planned visits: 4. Somebody came: 2. Of these, late: 1. Not seen: 1. "
            "No data: 1. Cancelled: 1. Entered by hand: 1. Other company: 2 h 30 min. "
            "97% of the time was watched."
        )
    ]
    assert (len(phone.pushes), phone.url) == (2, "/visitor-detection?visitor_detection_view=week")


async def test_unmonitored_week_is_not_reported_as_no_company(home, create_automation, phone):
    await create_automation(weekday="tue")
    await simulate_activity_until(home, get_timestamp("10:00", 1))
    assert phone.messages == [
        (
            "The last 7 days. Too little was watched to say how much company there was. "
            "10% of the time was watched."
        )
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("end", "comparison"),
    [
        ("14:30", "30 min, less than"),
        ("17:00", "3 h 00 min, close to"),
        ("20:00", "6 h 00 min, more than"),
    ],
)
async def test_digest_compares_visit_time_with_usual(
    home, create_automation, phone, end, comparison
):
    await simulate_activity_until(home, get_timestamp("23:00", 28), step=3 * HOUR)
    for day, until in ((3, "17:00"), (10, "17:00"), (17, "17:00"), (24, end)):
        await home.call_action(
            "add_visit", start=get_timestamp("14:00", day), end=get_timestamp(until, day)
        )
    await create_automation(weekday="tue")
    await simulate_activity_until(home, get_timestamp("10:00", 29))
    assert phone.messages == [f"The last 7 days. Company: {comparison} the usual 3 h 00 min."]


async def test_digest_links_to_open_questions(home, fake_detector, create_automation, phone):
    await create_automation()
    await home.advance_to(get_timestamp("08:30"))
    fake_detector.questions = (Question(get_timestamp("08:05"), get_timestamp("08:20"), home.now),)
    await home.advance_to(get_timestamp("09:01"))
    assert phone.messages[0].endswith(" Open questions: 1. Tap to answer.")
    assert phone.url == "/visitor-detection"


def test_digest_counts_probably_kept_visits():
    rows = [
        {"outcome": "unsure", "reason": "weak_evidence", "probability": probability}
        for probability in (0.3, 0.6, 0.7)
    ]
    totals = defaultdict(int, calls=3, unsure=3)
    report = {"calls": rows, "totals": totals}
    sentences = _describe_week(MessageCatalog.for_language("en"), report, Trend(0))
    assert "Unsure: 3. Of these, somebody probably came: 2." in " ".join(sentences)
