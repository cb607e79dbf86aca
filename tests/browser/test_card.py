"""Tests the card on a dashboard of the real instance."""

from datetime import datetime
import json
import re
from zoneinfo import ZoneInfo

from playwright.sync_api import expect
import pytest

from tools.instance.api import format_utc, wait_until
from visitor_detection.engine.units import DAY, HOUR, MINUTE

CARD = {"type": "custom:visitor-detection-card"}
DASHBOARD_PATH = "/my-visitors/0"
MARKUP = "<img src=x onerror=window.ran=true>"
PHONE_VIEWPORT = {"width": 360, "height": 740}
DOUBLE_TAP_MS = 500
"""The card ignores a second tap within this interval."""


def save_dashboard(instance, *cards):
    config = {"views": [{"cards": list(cards or [CARD])}]}
    if any(
        dashboard["url_path"] == "my-visitors"
        for dashboard in instance.api.send_command("lovelace/dashboards/list")
    ):
        instance.api.send_command("lovelace/config/save", url_path="my-visitors", config=config)
    else:
        instance.api.add_dashboard("my-visitors", config)


@pytest.fixture
def open_card(open_page):
    def open_card(instance, config=None, **options):
        save_dashboard(instance, CARD | (config or {}))
        return open_page(instance, DASHBOARD_PATH, **options).locator("visitor-detection-card")

    return open_card


def get_status_line(card):
    return card.get_by_role("status")


def wait_until_idle(sheet):
    """Wait for the previous correction's response, which can arrive after its result renders."""
    expect(sheet.locator("[aria-busy=false]")).to_be_attached()
    return sheet


def add_visit(instance, start, end):
    instance.api.call_action("add_visit", start=format_utc(start), end=format_utc(end))
    (visit,) = instance.api.get_visits(start, end)
    return visit["visit_id"]


def store_questions(instance, *intervals):
    """Replace the questions in the log of the stopped `instance`."""
    (path,) = instance.config_directory.glob(".storage/visitor_detection.*.log")
    stored = json.loads(path.read_text())
    stored["data"]["changed"]["questions"] = {
        f"q{int(start)}": {"start": start, "end": end, "asked_at": instance.time}
        for start, end in intervals
    }
    path.write_text(json.dumps(stored))


def get_local_midnight(instance, days_ago):
    zone = ZoneInfo(instance.playback.recording.time_zone)
    day = datetime.fromtimestamp(instance.time - days_ago * DAY, zone)
    return day.replace(hour=0, minute=0, second=0, microsecond=0)


def test_card_renders_with_empty_cache(shared_instance, open_page):
    save_dashboard(shared_instance)
    for _ in range(5):
        page = open_page(shared_instance, DASHBOARD_PATH)
        expect(page.get_by_role("heading", name="Hours of company")).to_be_visible()
        expect(page.locator("hui-error-card")).to_have_count(0)
        page.context.close()
    assert shared_instance.log_problems == []


def test_card_renders_if_loaded_before_frontend(shared_instance, open_page):
    save_dashboard(shared_instance)
    page = open_page(shared_instance, "/manifest.json")
    blocked_routes = []
    page.route("**/app.*.js", lambda route: blocked_routes.append(route))  # noqa: PLW0108
    index = page.goto(DASHBOARD_PATH, wait_until="commit").text()
    # Older frontends import it at once, without waiting for their own element registry.
    url = re.search(r"/visitor_detection/\w+/register.js", index)[0]
    with page.expect_response(f"**{url}"):
        page.evaluate("url => { import(url) }", url)
    wait_until(lambda: page.wait_for_timeout(2000) or blocked_routes)
    (app,) = blocked_routes
    app.continue_()
    expect(page.get_by_role("heading", name="Hours of company")).to_be_visible()


def test_timeline_shades_ongoing_absence(instance, open_card):
    recording = instance.playback.recording
    left = instance.now + MINUTE
    door = recording.doors[0]
    hall = next(key for key in recording.layout.sensors if "hall" in key)
    motion_off = [(left - 30, key, False) for key in recording.layout.sensors]
    departure = [(left, hall, True), (left + 5, door, True), (left + 15, door, False)]
    instance.play(left + HOUR, [*motion_off, *departure, (left + 30, hall, False)])
    card = open_card(instance)
    expect(card.get_by_role("img", name=re.compile(r"Nobody home: \d+:\d\d . now"))).to_be_visible()
    expect(get_status_line(card)).to_contain_text(re.compile(r"Out since \d+:\d\d"))
    expect(card.locator(".outings li").last).to_contain_text("now")


def test_keyboard_navigates_between_days(shared_instance, open_card):
    card = open_card(shared_instance, {"show_entropy": True})
    keyboard = card.page.keyboard
    heading = card.locator(".period h3")
    expect(card.get_by_role("button", name="Earlier")).to_be_enabled()
    expect(card.get_by_role("button", name="Later")).to_be_disabled()
    card.get_by_role("button", name="Earlier").focus()
    keyboard.press("Enter")
    expect(heading).to_have_text("Yesterday")
    expect(card.get_by_role("img", name=re.compile(r"^Door: \d"))).to_be_visible()
    expect(card.get_by_role("img", name=re.compile(r"^Kitchen: [1-9]"))).to_be_visible()
    expect(card.locator(".hour")).to_have_count(24)
    assert card.locator(".steps path").get_attribute("d").count("H") == 24
    keyboard.press("Space")
    expect(heading).to_have_text(re.compile(r"\w{3},? \d+ \w{3}"))
    keyboard.press("Tab")
    keyboard.press("Enter")
    expect(heading).to_have_text("Yesterday")
    card.get_by_role("button", name="Go to today").press("Enter")
    expect(heading).to_have_text("Today")


def test_non_admin_corrects_visits_in_german_and_another_time_zone(instance, open_card):
    api = instance.api
    zone = ZoneInfo("Asia/Kolkata")
    yesterday = datetime.fromtimestamp(instance.now - DAY, zone)
    midnight = yesterday.replace(hour=0, minute=0, second=0, microsecond=0).timestamp()
    card = open_card(
        instance,
        token=instance.add_user("relative", "user"),
        viewport={"width": 320, "height": 640},
        has_touch=True,
        locale="de-DE",
        timezone_id=zone.key,
    )
    sheet = card.get_by_role("dialog")

    def tap(name):
        card.page.wait_for_timeout(DOUBLE_TAP_MS)
        wait_until_idle(sheet).get_by_role("button", name=name).first.tap()

    def tap_timeline(hour):
        lane = card.locator(".lane").first
        lane.tap(position={"x": lane.bounding_box()["width"] * hour / 24, "y": 10})

    def get_night_visits():
        return api.get_visits(midnight + 5 * HOUR, midnight + 8 * HOUR)

    card.get_by_role("button", name="Früher").tap()
    expect(card.get_by_role("heading", name="Gestern")).to_be_visible()
    expect(card.get_by_role("img", name=re.compile(r"^Tür: \d"))).to_be_visible()
    expect(card.locator(".hour")).to_have_count(0)
    assert card.locator("ha-card").evaluate("card => card.scrollWidth <= card.clientWidth")
    tap_timeline(6)
    start, end = sheet.locator("input[type=datetime-local]").all()
    start.fill(f"{yesterday:%F}T06:10")
    end.fill(f"{yesterday:%F}T06:00")
    tap("Speichern")
    expect(sheet.get_by_role("alert")).to_contain_text("Das Ende")
    end.fill(f"{yesterday:%F}T06:40")
    sheet.get_by_label("Name").fill("Notarzt")
    tap("Speichern")
    expect(sheet).to_contain_text("Von Hand eingetragen")
    (visit,) = get_night_visits()
    assert datetime.fromisoformat(visit["start"]).timestamp() == midnight + 370 * MINUTE
    assert (visit["name"], visit["duration"]) == ("Notarzt", 30 * MINUTE)

    tap("Schließen")
    tap_timeline(6.4)
    tap("Zeiten, Name")
    end.fill(f"{yesterday:%F}T07:10")
    tap("Speichern")
    expect(sheet.get_by_role("heading", name="6:10 \N{EN DASH} 7:10")).to_be_visible()
    expect(sheet.locator(".changes li").first).to_contain_text("Relative · in der Karte")
    tap("Rückgängig")
    expect(sheet.get_by_role("heading", name="6:10 \N{EN DASH} 6:40")).to_be_visible()
    tap("kein Besuch")
    expect(sheet).to_contain_text("Verworfen")
    assert get_night_visits() == []
    tap("wiederherstellen")
    assert wait_until(get_night_visits) == [visit]


def test_picker_and_editor_save_card_config(instance, open_page):
    instance.api.add_dashboard("my-visitors", {"views": [{"cards": []}]})
    page = open_page(instance, f"{DASHBOARD_PATH}?edit=1", viewport={"width": 1300, "height": 1000})
    page.get_by_role("button", name="Add card").click()
    page.get_by_role("tab", name="By card").click()
    page.locator("hui-card-picker").get_by_role("textbox").fill("visitor")
    picker_item = page.locator("hui-card-picker .card", has_text="Visitor detection")
    expect(picker_item.get_by_role("heading", name="Hours of company")).to_be_attached()
    picker_item.locator(".overlay").click()

    editor = page.locator("hui-dialog-edit-card")
    # Wait for the dialog transition, which moves the focus and would lose a key press.
    expect(editor.locator(".weeks")).to_be_attached()
    expect(page.locator("hui-card-picker")).to_be_hidden()
    editor.locator("ha-switch", has_text="Hours per week").click()
    expect(editor.locator(".weeks")).to_have_count(0)
    editor.get_by_role("textbox", name="Title").fill("Upstairs")
    expect(editor.get_by_role("heading", name="Upstairs")).to_be_visible()
    editor.get_by_role("button", name="Save").click()

    cards = wait_until(
        lambda: instance.api.send_command("lovelace/config", url_path="my-visitors")["views"][0][
            "cards"
        ]
    )
    expected = {"device_id": instance.api.device_id, "title": "Upstairs", "show_weeks": False}
    assert cards[0].items() >= (CARD | expected).items()


def test_link_opens_visit_for_corrections(instance, open_page):
    api = instance.api
    visit = [
        candidate for candidate in api.get_visits(0, instance.now) if candidate["door_confirmed"]
    ][-1]
    path = f"/visitor-detection?visitor_detection_visit={visit['visit_id']}"
    sheet = open_page(instance, path).get_by_role("dialog")
    expect(sheet).to_contain_text(visit["reasons"][0], ignore_case=True)
    expect(sheet.page).to_have_url("/visitor-detection")
    sheet.get_by_role("button", name="It was a visit").dblclick(delay=100)
    expect(sheet.locator(".changes li")).to_have_text([re.compile("Confirmed the visit")])

    sheet.get_by_role("button", name="Change times").click()
    start = sheet.locator("input[type=datetime-local]").first
    start.fill(f"{visit['start'][:10]}T00:01")
    opening = sheet.get_by_role("group", name="Start").get_by_role("button").first
    suggested_time = opening.inner_text().strip()
    opening.click()
    expect(start).to_have_value(re.compile(f"{suggested_time}$"))

    reader = open_page(instance, path, token=instance.add_user("neighbour", "read_only"))
    expect(reader.get_by_role("dialog")).to_contain_text("Demo · on the card")
    expect(reader.get_by_role("dialog").get_by_role("button")).to_have_count(1)


def test_status_line_follows_entry_state(instance, open_card):
    api = instance.api
    card = open_card(instance)
    expect(get_status_line(card)).to_contain_text("No sign of a visitor now")
    card.get_by_role("button", name="Report a visitor").click()
    expect(get_status_line(card)).to_contain_text("A visitor was reported")
    instance.play(instance.now + 70)
    api.call_action("alone_now")
    expect(get_status_line(card)).to_contain_text("the last one left 1 minute ago")
    api.request_json("services/switch/turn_on", {"entity_id": api.entities["pause"]})
    expect(get_status_line(card)).to_contain_text("Paused")
    api.request_json("services/switch/turn_off", {"entity_id": api.entities["pause"]})
    instance.stop()
    expect(get_status_line(card)).to_contain_text("no connection")
    instance.start(instance.port)

    now = instance.now
    all_unavailable = [(now, key, None) for _, key, _ in instance.playback.get_states_at(now)]
    instance.play(now + 30 * MINUTE, all_unavailable)
    expect(get_status_line(card)).to_contain_text("No data from the sensors")
    expect(card).to_contain_text(
        re.compile(r"Check their hub.*Not working: .*Front door", re.DOTALL)
    )
    expect(card.get_by_role("img", name=re.compile(r"^Visits: .*No data: \d"))).to_be_visible()

    (entry,) = api.send_command("config_entries/get", domain="visitor_detection")
    api.send_command("config_entries/disable", entry_id=entry["entry_id"], disabled_by="user")
    expect(card.locator("section")).to_have_count(0)
    expect(get_status_line(card)).to_contain_text(re.compile("not running|Add Visitor detection"))


def test_card_shows_empty_states_while_learning(instance, open_card):
    instance.api.call_action("forget", start=format_utc(0), end=format_utc(instance.now))
    instance.api.call_action("relearn", from_history=False)
    instance.play(instance.now + 5 * MINUTE)
    card = open_card(instance)
    expect(get_status_line(card)).to_contain_text(
        re.compile(r"Still learning .* about \d+ days to go")
    )
    expect(card).to_contain_text("Just leave the sensors on.")
    expect(card).to_contain_text("This day was not watched")
    expect(card).to_contain_text("There is nothing to count yet.")


def test_timeline_scales_to_23_hour_day(trained_instance, tmp_path, open_card):
    instance = trained_instance.copy(tmp_path / "config")
    noon = datetime(2026, 3, 29, 12, tzinfo=ZoneInfo("Europe/Berlin")).timestamp()
    instance.time = noon + 5 * HOUR
    with instance:
        wait_until(lambda: instance.api.get_state("status") not in (None, "unavailable"))
        add_visit(instance, noon, noon + HOUR)
        card = open_card(instance, timezone_id="Europe/Berlin")
        expect(card.locator(".axis span")).to_have_text(
            [re.compile(f"^0?{hour}:00$") for hour in (0, 6, 12, 18)]
        )
        for mark in (card.locator(".axis span").nth(2), card.locator(".lane .visit")):
            left = mark.evaluate("mark => parseFloat(mark.style.left)")
            assert left == pytest.approx(100 * 11 / 23, abs=0.01)
        expect(card.locator(".week b")).to_have_text(["≥1"])


def test_planned_visit_overrides_work_and_escape_markup(prepared_instance, tmp_path, open_card):
    with prepared_instance.copy(tmp_path / "config") as instance:
        api = instance.api
        api.send_command("config/area_registry/update", area_id="kitchen", name=MARKUP)
        api.submit_flow("flow", "local_calendar", calendar_name="Care")
        api.add_integration()
        # A visit planned before its calendar was selected would fire no event.
        start = instance.now + 2 * MINUTE
        event = {
            "summary": MARKUP,
            "dtstart": format_utc(start),
            "dtend": format_utc(start + MINUTE),
        }
        api.send_command("calendar/event/create", entity_id="calendar.care", event=event)
        api.set_options(expected={"plans": ["calendar.care"], "grace": 0})
        wait_until(lambda: "planned_visit" in api.entities)
        api.wait_until_watching()
        instance.play_until(
            lambda: any("outcome" in event for event in instance.events), start + 2 * HOUR
        )

        card = open_card(instance, {"title": MARKUP, "visits": 100})
        page = card.page
        sheet = card.get_by_role("dialog")
        expect(card.get_by_role("heading", name=MARKUP)).to_be_visible()
        expect(card.locator(".name", has_text=MARKUP)).to_be_visible()
        card.locator(".questions").get_by_role("button", name=MARKUP).click()
        expect(sheet.get_by_role("heading", name=MARKUP)).to_be_visible()
        sheet.get_by_label("A note").fill(MARKUP)
        sheet.get_by_role("button", name="They came").click()
        expect(card.locator(".calls")).to_contain_text("They came · entered by hand")
        expect(card.locator(".questions")).to_have_count(0)
        expect(sheet.locator(".changes")).to_contain_text(MARKUP)
        expect(card.locator("img")).to_have_count(0)
        assert page.evaluate("window.ran") is None

        (planned_visit,) = api.get_log(start, instance.now)["planned_visits"]
        page.goto(f"{DASHBOARD_PATH}?visitor_detection_call={planned_visit['call_id']}")
        sheet.get_by_role("button", name="Undo").click()
        expect(card.locator(".questions")).to_be_attached()
        visit_id = add_visit(instance, start - 25 * MINUTE, start - 10 * MINUTE)
        for label, matched_visit_id in (
            ("This was the planned visit", visit_id),
            ("someone else", None),
        ):
            wait_until_idle(sheet).get_by_role("button", name=label).last.press("Enter")
            expect(sheet.locator(".changes li").first).to_contain_text(label)
            assert (
                api.get_log(start, instance.now)["planned_visits"][0]["visit_id"]
                == matched_visit_id
            )
        page.goto(f"{DASHBOARD_PATH}?visitor_detection_view=week")
        expect(card.locator(".week-days").get_by_role("button", name=MARKUP)).to_be_visible()

        card.get_by_role("button", name="Care report").click()
        sheet.locator(".chip").last.click()
        with page.expect_popup() as report:
            sheet.get_by_role("link", name="Open to print").click()
        expect(report.value.locator("body")).to_contain_text(MARKUP)
        with page.expect_download() as download:
            sheet.get_by_role("link", name="CSV").click()
        assert MARKUP in download.value.path().read_text("utf-8")


def test_questions_are_answered_and_undone(trained_instance, tmp_path, open_card):
    instance = trained_instance.copy(tmp_path / "config")
    midnight = get_local_midnight(instance, 1).timestamp()
    store_questions(
        instance,
        (midnight + 125 * MINUTE, midnight + 160 * MINUTE),
        (midnight + 185 * MINUTE, midnight + 220 * MINUTE),
    )
    with instance:
        instance.api.wait_until_watching()
        card = open_card(instance, viewport=PHONE_VIEWPORT)
        section = card.get_by_role("region", name="Help it learn")
        question = section.get_by_role("group", name=re.compile("there from 0?3:05 to 0?3:40"))
        expect(section).to_contain_text("teaches the detector")
        question.get_by_role("button", name="Yes").dblclick(delay=300)
        expect(section.locator(".answered")).to_contain_text("3:40 · Yes")
        (visit,) = instance.api.get_visits(midnight + 2 * HOUR, midnight + 4 * HOUR)
        assert (visit["source"], visit["duration"]) == ("added", 35 * MINUTE)
        section.get_by_role("button", name="Undo").click()
        question.get_by_role("button", name="Don't know").click()
        expect(section.locator(".answered")).to_contain_text("3:40 · Don't know")
        assert instance.api.get_visits(midnight + 2 * HOUR, midnight + 4 * HOUR) == []


def test_visit_form_keeps_its_input(instance, open_card):
    card = open_card(instance, viewport=PHONE_VIEWPORT)
    page = card.page
    sheet = card.get_by_role("dialog")
    day = get_local_midnight(instance, 2)
    # Navigate within the frontend, so that Back has a page to return to.
    expect(card.get_by_role("button", name="Add a visit")).to_be_visible()
    page.evaluate(
        """path => {
          history.replaceState(null, "", "/profile/general");
          history.pushState(null, "", path);
        }""",
        DASHBOARD_PATH,
    )
    card.get_by_role("button", name="Add a visit").click()
    start = sheet.get_by_label("Start").first
    end = sheet.get_by_label("End").first
    start.fill(f"{day:%F}T02:10")
    end.fill(f"{day:%F}T02:40")
    sheet.get_by_label("Note").fill("First line\nSecond line")

    def expect_input_kept():
        expect(start).to_have_value(f"{day:%F}T02:10")
        expect(sheet.get_by_label("Note")).to_have_value("First line\nSecond line")

    page.mouse.click(5, 5)
    page.keyboard.press("Escape")
    expect_input_kept()
    page.go_back()
    expect(page.locator("ha-panel-profile")).to_be_attached()
    page.go_forward()
    expect_input_kept()
    instance.stop()
    expect(get_status_line(card)).to_contain_text("no connection")
    expect_input_kept()
    instance.start(instance.port)
    instance.api.wait_until_watching()
    expect(get_status_line(card)).to_contain_text("No sign of a visitor")
    expect_input_kept()

    sheet.get_by_role("button", name="Save").click()
    expect(sheet).to_contain_text("Added by hand")
    (visit,) = instance.api.get_visits(day.timestamp() + 2 * HOUR, day.timestamp() + 3 * HOUR)
    assert visit["note"] == "First line\nSecond line"
    wait_until_idle(sheet).get_by_role("button", name="Undo").last.press("Enter")
    expect(sheet).to_contain_text("Undone, and not counted")
    wait_until_idle(sheet).get_by_role("button", name="Restore").press("Enter")
    expect(sheet).to_contain_text("Added by hand")


def test_visit_form_offers_openings_of_its_date_and_moves_ongoing_start(instance, open_card):
    card = open_card(instance)
    sheet = card.get_by_role("dialog")
    card.get_by_role("button", name="Report a visitor").click()
    card.get_by_role("button", name=re.compile("now.*Added by hand")).click()
    sheet.get_by_role("button", name="Change times").click()
    start = sheet.get_by_label("Start").first
    day = get_local_midnight(instance, 2)
    start.fill(f"{day:%F}T12:00")
    sheet.get_by_role("group", name="Start").get_by_role("button").first.click()
    expect(start).to_have_value(re.compile(f"^{day:%F}T(?!12:00)"))

    today = get_local_midnight(instance, 0)
    start.fill(f"{today:%F}T00:30")
    sheet.get_by_role("button", name="Save").click()
    expect(sheet.get_by_role("heading", name=re.compile("0:30 . now"))).to_be_visible()


def test_week_shows_overnight_stay_as_one_arrival(instance, open_card):
    # The second day must not be a Monday, on which the week starts.
    days = (get_local_midnight(instance, days_ago) for days_ago in (0, 1))
    midnight = next(day for day in days if day.weekday()).timestamp()
    add_visit(instance, midnight - 65 * MINUTE, midnight + 190 * MINUTE)
    card = open_card(instance)
    card.get_by_role("button", name="Week").click()
    expect(card.get_by_role("button", name=re.compile("22:55 .*3:10"))).to_have_text(
        ["22:55", re.compile("until 0?3:10")]
    )
