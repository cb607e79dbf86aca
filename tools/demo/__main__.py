"""Runs a real Home Assistant on loopback, with the integration watching a simulated home."""

import argparse
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
import signal
import socket
import sys
from tempfile import TemporaryDirectory
import time
from zoneinfo import ZoneInfo

from tools.instance import (
    PASSWORD,
    USERNAME,
    Instance,
    Playback,
    create_playback,
    install_integration,
)
from visitor_detection.engine.units import DAY, HOUR, MINUTE

from .configuration import DASHBOARD, configure_demo

HISTORY_DAYS = 21
PLAYBACK_SPEED = 12
CATCH_UP_DELAY = 20 * MINUTE
"""Seconds from the end of the visit until the simulated clock reaches the real time."""
SECONDS_TO_LOG_IN = 45
POLL_INTERVAL = 0.25


def create_demo_playback(now: float) -> Playback:
    """Return a playback whose visit ends just before `now`.

    Its time zone is chosen so that the visit keeps its local time of day.
    """
    playback = create_playback(HISTORY_DAYS)
    end = playback.visit[1]
    offset = datetime.fromtimestamp(end, ZoneInfo(playback.recording.time_zone)).utcoffset()
    shift = (now - CATCH_UP_DELAY - end) // MINUTE * MINUTE
    seconds_east = (offset.total_seconds() if offset else 0) - shift
    hours_east = round(((seconds_east + DAY / 2) % DAY - DAY / 2) / HOUR)
    # The last day is played live, so that planned visits get outcomes and sensors a history.
    playback = replace(playback, live_start=playback.live_start - 1.5 * DAY)
    return playback.shift(shift, f"Etc/GMT{-hours_east:+d}")


def play_in_real_time(instance: Instance) -> None:
    """Play at `PLAYBACK_SPEED` until the clock reaches the real time, and print each event."""
    printed_count = len(instance.events)
    zone = ZoneInfo(instance.playback.recording.time_zone)
    while instance.time < instance.playback.recording.changes[-1][0]:
        time.sleep(POLL_INTERVAL)
        try:
            instance.play(min(time.time(), instance.time + POLL_INTERVAL * PLAYBACK_SPEED))
        except RuntimeError:
            print("Home Assistant has stopped, as it does for a restart. Starting it again")
            instance.time = min(time.time(), instance.time + MINUTE)
            instance.start(instance.port)
        for event in instance.events[printed_count:]:
            print(f"  {datetime.fromtimestamp(instance.time, zone):%H:%M}  {event['type']}")
            printed_count += 1


def run_demo(directory: Path, port: int) -> None:
    print(f"Simulating {HISTORY_DAYS} days of a home, and starting Home Assistant")
    instance = Instance.prepare(directory, create_demo_playback(time.time()))
    install_integration(directory)
    try:
        instance.start(port)
        print("Learning the home from the recorder")
        configure_demo(instance)
        instance.play(instance.playback.visit[0] - SECONDS_TO_LOG_IN * PLAYBACK_SPEED)
        print(
            f"\nOpen {instance.api.url}/{DASHBOARD}\n"
            f"Log in with the username {USERNAME} and the password {PASSWORD}\n\n"
            f"A simulated visitor comes in {SECONDS_TO_LOG_IN} seconds. Until that visit is over, "
            f"the home's clock runs {PLAYBACK_SPEED} times as fast.\nPress Ctrl+C to stop.\n"
        )
        play_in_real_time(instance)
    finally:
        instance.stop()


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
    parser.add_argument("--port", type=int, help="default: 8123, or a free one if that is taken")
    port = parser.parse_args().port
    try:
        socket.create_server(("127.0.0.1", port or 8123)).close()
        port = port or 8123
    except (OSError, OverflowError) as error:
        if port:
            parser.error(f"cannot use port {port}: {error}")
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(signal_number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), TemporaryDirectory(prefix="visitor-demo-") as directory:
        run_demo(Path(directory), port or 0)
    print("Stopped")


if __name__ == "__main__":
    main()
