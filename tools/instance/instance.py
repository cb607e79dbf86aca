"""Starts, controls and stops one Home Assistant process."""

from collections.abc import Callable
from contextlib import suppress
import json
from pathlib import Path
import re
import select
import shutil
import socket
import subprocess
import time
from typing import Any, Literal, Self

import psutil

from visitor_detection.engine.preprocessing.frames import Change

from .api import DEFAULT_TIMEOUT, Api
from .config_directory import REPOSITORY_ROOT, configure_loopback, create_config_directory
from .playback import Playback

USERNAME = "demo"
PASSWORD = "demo"  # noqa: S105
PYTHON = REPOSITORY_ROOT / ".envs/instance/bin/python"
MAX_SAVE_DELAY = 15
CLOCK_STEP = 10
"""Seconds per clock jump. It is small so that timers fire in order and nearly on time."""
AREA_NAMES = {"living": "Living room"}
_IGNORED_LOG_PATTERN = re.compile(
    "has not been tested by Home Assistant"
    # These warnings depend on the machine's load.
    r"| WARNING .*(is taking over \d+ seconds|took [\d.]+ seconds|Waiting (on|for) integrations)"
)


class Instance:
    """A configuration directory, and the process that runs it between `start` and `stop`."""

    _process: subprocess.Popen[str]
    api: Api
    port: int

    def __init__(self, config_directory: Path, playback: Playback, time: float, token: str) -> None:
        self.config_directory = config_directory
        self.playback = playback
        self.token = token
        self.time = time
        """The time up to which the playback's changes have been applied."""

    @classmethod
    def prepare(cls, config_directory: Path, playback: Playback) -> Instance:
        """Return a stopped instance with an owner, areas, sensors and their recorded history.

        The integration is not installed.
        """
        recording = playback.recording
        create_config_directory(config_directory, recording.time_zone)
        instance = cls(config_directory, playback, playback.history_start, "")
        with instance:
            instance.token = instance.add_user(USERNAME, "admin")
            areas = [AREA_NAMES.get(room, room.capitalize()) for room in recording.rooms]
            for area, sensors in zip(areas, recording.rooms.values(), strict=True):
                instance._send_command("add_sensors", area, sensors, "motion")
            instance._send_command("add_sensors", areas[0], recording.doors, "door")
            now = instance.now
            instance._send_command(
                "record_history",
                playback.get_states_at(now) + playback.get_changes(now, playback.live_start),
                playback.live_start,
            )
            instance.time = playback.live_start
        return instance

    def copy(self, config_directory: Path) -> Instance:
        shutil.copytree(self.config_directory, config_directory)
        return Instance(config_directory, self.playback, self.time, self.token)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self, port: int = 0) -> None:
        """Start the process on `port`, where 0 is any free port, and verify its sockets."""
        with socket.create_server(("127.0.0.1", port)) as probe:
            port = probe.getsockname()[1]
        configure_loopback(self.config_directory, port)
        self.port = port
        self.api = Api(f"http://127.0.0.1:{port}", self.token, lambda: self.play(self.now + 1))
        launcher = Path(__file__).with_name("launcher.py")
        states = json.dumps(self.playback.get_states_at(self.time))
        with (self.config_directory / "output.log").open("a") as output:
            self._process = subprocess.Popen(
                [PYTHON, "-I", launcher, self.config_directory, str(self.time), states],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=output,
                cwd=self.config_directory,
                text=True,
                start_new_session=True,  # Ctrl+C must reach only the caller
            )
        self._send_command("get_time")
        if (sockets := self.get_open_sockets()) != {("127.0.0.1", port)}:
            self.kill()
            raise RuntimeError(f"Home Assistant must stay on loopback, but opened {sockets}")

    def stop(self) -> None:
        if self._process.returncode is not None:
            return
        try:
            with suppress(RuntimeError):
                # Flush delayed saves: one that starts during shutdown is lost.
                self.play(self.now + MAX_SAVE_DELAY, [])
            stop_started = time.monotonic()
            self._process.communicate(timeout=DEFAULT_TIMEOUT)
            # Add the shutdown's duration, so that the next start is no clock rollback.
            self.time += time.monotonic() - stop_started + 1
        finally:
            self.kill()

    def kill(self) -> None:
        """Simulate a power cut. Add the outage's duration to `time` before the next start."""
        with suppress(BrokenPipeError), self._process:
            self._process.kill()

    @property
    def pid(self) -> int:
        return self._process.pid

    def get_open_sockets(self) -> set[tuple[str, int]]:
        """Return the local address of every TCP and UDP socket of the process."""
        connections = psutil.Process(self.pid).net_connections("inet")
        return {
            (connection.laddr[0], connection.laddr[1])
            for connection in connections
            if connection.laddr
        }

    @property
    def now(self) -> float:
        """The instance's clock, which runs at normal speed except in `play`."""
        return float(self._send_command("get_time"))

    def play(
        self, until: float, changes: list[Change] | None = None, step: float = CLOCK_STEP
    ) -> None:
        """Advance the clock to `until`, applying `changes`, by default those of the playback."""
        if changes is None:
            changes = self.playback.get_changes(self.time, until)
        self._send_command("play", changes, until, step)
        self.time = max(self.time, until)

    def play_until(self, condition: Callable[[], object], deadline: float) -> None:
        """Advance a minute at a time until `condition` holds. Raise TimeoutError at `deadline`."""
        while not condition():
            if self.time > deadline:
                raise TimeoutError(f"{condition!r} was still false at {time.ctime(deadline)}")
            self.play(self.time + 60)

    def set_constant(self, target: str, value: object) -> None:
        """Replace the module attribute at the dotted path `target` until the instance stops."""
        self._send_command("set_constant", target, value)

    def add_user(self, username: str, group: Literal["admin", "user", "read_only"]) -> str:
        """Create a user and return their access token. The first user is the owner."""
        return str(self._send_command("add_user", username, PASSWORD, group))

    def add_phone(self, name: str) -> str:
        """Register a fake phone until the instance stops, and return its device id."""
        return str(self._send_command("add_phone", name))

    @property
    def notifications(self) -> list[dict[str, Any]]:
        """The notifications that the phones received in this run, with `time` and `phone`."""
        return list(self._send_command("get_notifications"))

    def press_action(self, action: str, token: str) -> None:
        """Press a notification's action button as the user who owns `token`."""
        self._send_command("press_action", action, token)

    @property
    def events(self) -> list[dict[str, Any]]:
        """The data of every event that the integration has fired, in all runs."""
        lines = (self.config_directory / "events.jsonl").read_text().splitlines()
        return [json.loads(line) for line in lines]

    @property
    def log(self) -> str:
        """The warnings and errors of all runs."""
        return (self.config_directory / "output.log").read_text()

    @property
    def log_problems(self) -> list[str]:
        """Log records that are errors, or warnings about the integration or a blocking call."""
        records = re.split(r"\n(?=\d{4}-\d\d-\d\d )", self.log)
        return [
            record
            for record in records
            if re.search(r" ERROR | CRITICAL |visitor_detection|blocking call", record)
            and not _IGNORED_LOG_PATTERN.search(record)
        ]

    def _send_command(self, *command: object) -> Any:
        """Call a method of the launcher's `Commands`. Kill the process if it does not respond."""
        stdin = self._process.stdin
        stdout = self._process.stdout
        assert stdin  # noqa: S101
        assert stdout  # noqa: S101
        response = ""
        try:
            with suppress(BrokenPipeError):
                print(json.dumps(command), file=stdin, flush=True)
            if select.select([stdout], [], [], DEFAULT_TIMEOUT)[0]:
                response = stdout.readline()
        finally:
            if not response:  # Also after Ctrl+C, which desynchronizes the protocol.
                self.kill()
        if not response:
            raise RuntimeError(f"No response to {command[0]!r}. The log ends:\n{self.log[-4000:]}")
        return json.loads(response)
