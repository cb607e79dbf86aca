"""Tests the real instance that the other browser tests use."""

from playwright.sync_api import expect
import pytest

from tools.instance import Playback
from tools.instance.api import format_utc
from tools.simulator import Recording


def test_instance_records_history_renders_and_stays_on_loopback(
    prepared_instance, tmp_path, open_page
):
    playback = prepared_instance.playback
    door = playback.recording.doors[0]
    with prepared_instance.copy(tmp_path / "config") as instance:
        page = open_page(instance, "/config/areas/dashboard")
        expect(page.get_by_text("Living room")).to_be_visible()

        instance.play(playback.visit[1] + 600)
        query = f"filter_entity_id={door}&end_time={format_utc(instance.now)}"
        period = f"{format_utc(playback.history_start)}?{query}"
        rows = instance.api.request_json(f"history/period/{period.replace('+00:00', 'Z')}")[0]
        changes = playback.get_changes(playback.history_start, playback.live_start)
        assert sum(row["state"] == "on" for row in rows) >= sum(
            key == door and state for _, key, state in changes
        )
        assert {host for host, _ in instance.get_open_sockets()} == {"127.0.0.1"}


def test_playback_rejects_changes_grouped_by_entity():
    changes = [(0, "hall", True), (20, "hall", False), (10, "door", True)]
    recording = Recording({"hall": ["hall"]}, ["door"], "UTC", changes, [], [], [])
    with pytest.raises(ValueError, match=r"\(10, 'door', True\) follows \(20, 'hall', False\)"):
        Playback(recording, 0, 0, (0, 0))
