"""Tests that a night exit and an entry while away reach a phone from a real instance."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from tools.instance.api import DOMAIN, wait_until
from visitor_detection.engine.units import MINUTE

PERSON = "person.resident"


def build_pulses(start, *entity_ids):
    """Return a pulse of each entity in turn, 10 seconds apart."""
    return [
        (start + 10 * index + offset, entity_id, state)
        for index, entity_id in enumerate(entity_ids)
        for offset, state in ((0, True), (8, False))
    ]


def test_night_exit_and_entry_while_away_reach_phone(instance):
    api = instance.api
    recording = instance.playback.recording
    door = recording.doors[0]
    bedroom, hall, living = (recording.rooms[room][0] for room in ("bedroom", "hall", "living"))
    api.request_json(f"states/{PERSON}", {"state": "home"})
    api.set_options(people={"person": [PERSON]})
    api.wait_until_watching()
    phone_id = instance.add_phone("Phone")
    for name in ("absence", "entry_while_away"):
        inputs = {"home": api.device_id, "phones": [phone_id]}
        blueprint = {"path": f"{DOMAIN}/{name}.yaml", "input": inputs}
        api.add_automation(name, {"alias": name, "use_blueprint": blueprint})

    tomorrow = datetime.fromtimestamp(instance.now, ZoneInfo(recording.time_zone)) + timedelta(1)
    exit_time = tomorrow.replace(hour=2, minute=0, second=0, microsecond=0).timestamp()
    instance.play(exit_time - MINUTE, step=10 * MINUTE)
    earlier_count = len(instance.notifications)

    def wait_for_notifications(count):
        wait_until(lambda: len(instance.notifications) >= earlier_count + count)
        return instance.notifications[earlier_count:]

    all_off = [(exit_time - 50, key, False) for key in recording.layout.sensors]
    exit_changes = all_off + build_pulses(exit_time - 20, bedroom, hall, door)
    instance.play(exit_time + 3 * MINUTE, exit_changes)
    api.request_json(f"states/{PERSON}", {"state": "not_home"})
    instance.play(exit_time + 15 * MINUTE, [])
    (departure,) = wait_for_notifications(1)
    assert "empty since 02:00, during the night" in departure["message"]

    entry_time = exit_time + 40 * MINUTE
    instance.play(entry_time + 2 * MINUTE, build_pulses(entry_time, door, hall, living, hall))
    instance.play(entry_time + 6 * MINUTE, build_pulses(entry_time + 3 * MINUTE, living, bedroom))
    entry, arrival = sorted(
        wait_for_notifications(3)[1:], key=lambda sent: "again" in sent["message"]
    )
    assert "someone came in at 02:40" in entry["message"]
    assert entry["time"] - entry_time <= 2 * MINUTE
    assert arrival["data"]["tag"] == departure["data"]["tag"]
    assert instance.log_problems == []
