"""The care report as an action, as HTML and as CSV."""

import csv
from datetime import timedelta
import io

from homeassistant.components.http.auth import async_sign_path
from homeassistant.core import Context
from homeassistant.exceptions import ServiceValidationError, Unauthorized
import pytest

from .calendar_harness import build_event
from .harness import format_local_time, get_timestamp

TODAY = "?start=2026-03-02&end=2026-03-03"
INJECTION_TEXT = '=HYPERLINK("x") <script>alert(1)</script>'


@pytest.fixture
async def care_morning(unconfigured_harness):
    """Planned visits that are seen, not seen, answered and pending, and one unplanned visit."""
    calendar_harness = unconfigured_harness
    calendar_harness.care_calendar.events = [
        build_event("08:20", "08:50", INJECTION_TEXT),
        build_event("09:10", "09:25"),
        build_event("09:50", "10:10"),
        build_event("18:00", "18:30"),
    ]
    await calendar_harness.set_up(grace=10)
    await calendar_harness.detect_visit("08:22", "08:47")
    await calendar_harness.detect_visit("10:30", "11:15")
    await calendar_harness.advance_to("11:30")
    call_id = (await calendar_harness.get_planned_visits())[2]["call_id"]
    await calendar_harness.home.call_action(
        "answer_call", call_id=call_id, answer="came", note="+49 30 1;@home"
    )
    return calendar_harness.home


def build_report_path(home, kind, query=TODAY):
    return f"/api/visitor_detection/report/{home.device_id}.{kind}{query}"


@pytest.fixture
async def http_get(care_morning, hass, hass_admin_user, hass_client_no_auth):
    token = await hass.auth.async_create_refresh_token(hass_admin_user, "http://127.0.0.1/")
    client = await hass_client_no_auth()

    async def http_get(path, signed=True):
        signature = async_sign_path(hass, path, timedelta(minutes=1), refresh_token_id=token.id)
        return await client.get(signature if signed else path)

    return http_get


async def test_get_report_returns_outcomes_and_totals(care_morning):
    report = await care_morning.call_action(
        "get_report", start=get_timestamp("08:00"), end=get_timestamp("20:00")
    )
    assert [planned_visit["outcome"] for planned_visit in report["calls"]] == [
        "seen",
        "not_seen",
        "seen",
        "pending",
    ]
    assert [change["kind"] for change in report["calls"][2]["changes"]] == ["came"]
    assert [(visit["start"], visit["minutes"]) for visit in report["other_visits"]] == [
        (format_local_time(get_timestamp("10:30")), 45)
    ]
    totals = report["totals"]
    assert 0.98 < totals.pop("watched_share") <= 1
    assert {key: value for key, value in totals.items() if value} == {
        "calls": 3,
        "seen": 2,
        "not_seen": 1,
        "pending": 1,
        "kept": 2,
        "by_hand": 1,
        "planned_minutes": 65,
        "compared_minutes": 45,
        "untimed_minutes": 20,
        "seen_minutes": 25,
        "estimated_minutes": 25,
        "other_visits": 1,
        "other_minutes": 45,
    }


async def test_default_period_is_previous_month(home):
    report = await home.call_action("get_report")
    assert (report["start"][:16], report["end"][:16]) == ("2026-02-01T00:00", "2026-03-01T00:00")
    assert (report["calls"], report["totals"]["watched_share"]) == ([], 0)


@pytest.mark.parametrize(
    ("period", "translation_key"),
    [
        ({"start": "2026-03-02", "end": "2026-03-01"}, "end_before_start"),
        ({"start": "2001-01-01"}, "period_too_long"),
        ({"end": "9999-12-31 23:59"}, "period_too_long"),
    ],
)
async def test_invalid_period_raises_translated_error(home, period, translation_key):
    with pytest.raises(ServiceValidationError) as error:
        await home.call_action("get_report", **period)
    assert error.value.translation_key == translation_key


async def test_html_and_csv_escape_user_text(care_morning, http_get):
    response = await http_get(build_report_path(care_morning, "html"))
    html = await response.text()
    assert (response.content_type, response.headers["Cache-Control"]) == ("text/html", "no-store")
    assert "&lt;script&gt;alert(1)" in html
    assert "<script" not in html
    assert "no proof that nobody came" in html

    csv_bytes = await (await http_get(build_report_path(care_morning, "csv"))).read()
    assert csv_bytes.startswith(b"\xef\xbb\xbfDate,Call,")
    rows = list(csv.DictReader(io.StringIO(csv_bytes.decode("utf-8-sig"))))
    assert [row["Minutes"] for row in rows] == ["25", "", "", "", "45"]
    assert (rows[0]["Call"], rows[0]["Start"]) == (f"'{INJECTION_TEXT}", "2026-03-02 08:22")
    assert rows[2]["Notes and changes"].endswith("they came · +49 30 1;@home")

    german = await (
        await http_get(build_report_path(care_morning, "csv", f"{TODAY}&language=de-CH"))
    ).text()
    assert "Datum;Termin;" in german


async def test_expired_link_explains_itself_without_failed_login(
    hass, care_morning, http_get, hass_admin_user, caplog
):
    token = await hass.auth.async_create_refresh_token(hass_admin_user, "http://127.0.0.1/")
    path = build_report_path(care_morning, "html", f"{TODAY}&language=de")
    link = async_sign_path(hass, path, timedelta(minutes=-1), refresh_token_id=token.id)
    response = await http_get(link, signed=False)
    page = await response.text()
    assert response.status == 403
    assert '<a href="/visitor-detection">Dieser Link ist abgelaufen.' in page
    assert "08:22" not in page
    assert "invalid authentication" not in caplog.text

    await http_get(path, signed=False)
    assert "invalid authentication" in caplog.text


async def test_report_requires_authentication_and_permissions(
    care_morning, http_get, hass_admin_user
):
    assert (await http_get(build_report_path(care_morning, "html"), signed=False)).status == 401
    assert (await http_get("/api/visitor_detection/report/none.csv")).status == 404
    for query in ("?start=soon", "?start=2026-03-02&end=2026-03-01"):
        assert (await http_get(build_report_path(care_morning, "csv", query))).status == 400

    hass_admin_user.groups = []
    for key in ("visits", "planned_visit"):
        hass_admin_user.mock_policy(
            {"entities": {"entity_ids": {care_morning.get_entity_id(key): True}}}
        )
        assert (await http_get(build_report_path(care_morning, "csv"))).status == 401
        context = Context(user_id=hass_admin_user.id)
        with pytest.raises(Unauthorized):
            await care_morning.call_action("get_report", context)
        with pytest.raises(Unauthorized):
            await care_morning.call_action("answer_call", context, call_id="any", answer="came")
