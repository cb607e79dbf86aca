"""A client for Home Assistant's HTTP and WebSocket APIs."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
import json
import time
from typing import Any

import httpx
from websockets.sync.client import connect

DOMAIN = "visitor_detection"
DEFAULT_TIMEOUT = 180
"""In seconds. It allows for an overloaded machine, as only a failing test waits this long."""


def wait_until[T](predicate: Callable[[], T | None]) -> T:
    """Poll `predicate` and return its first true value, or raise TimeoutError."""
    deadline = time.monotonic() + DEFAULT_TIMEOUT
    while not (value := predicate()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{predicate!r} was still false after {DEFAULT_TIMEOUT} s")
        time.sleep(0.1)
    return value


def format_utc(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()


@dataclass(frozen=True)
class Api:
    """An API client. Each call opens its own connection, because clock jumps close idle ones."""

    url: str
    token: str
    advance_one_second: Callable[[], None]

    def request_json(self, path: str, body: object = None) -> Any:
        return self.request(path, body).json()

    def request(self, path: str, body: object = None) -> httpx.Response:
        """Send a GET to `/api/{path}`, or a POST if `body` is given. Raise on an error status."""
        response = httpx.request(
            "GET" if body is None else "POST",
            f"{self.url}/api/{path}",
            json=body,
            headers={"Authorization": f"Bearer {self.token}"},
            timeout=DEFAULT_TIMEOUT,
            trust_env=False,
            verify=False,  # noqa: S501 - no TLS is used, and loading certificates takes 20 ms
        )
        if response.is_error:
            raise RuntimeError(f"/api/{path} returned {response.status_code}: {response.text}")
        return response

    def send_command(self, command: str, /, **fields: object) -> Any:
        """Send one WebSocket command and return its result."""
        address = f"ws{self.url.removeprefix('http')}/api/websocket"
        with connect(address, open_timeout=DEFAULT_TIMEOUT, max_size=None, proxy=None) as socket:
            socket.recv(DEFAULT_TIMEOUT)
            socket.send(json.dumps({"type": "auth", "access_token": self.token}))
            socket.recv(DEFAULT_TIMEOUT)
            socket.send(json.dumps({"id": 1, "type": command, **fields}))
            response = json.loads(socket.recv(DEFAULT_TIMEOUT))
        if not response["success"]:
            raise RuntimeError(f"WebSocket command {command} failed: {response['error']}")
        return response["result"]

    def add_dashboard(self, url_path: str, config: dict[str, Any], title: str = "Visitors") -> None:
        self.send_command(
            "lovelace/dashboards/create", url_path=url_path, title=title, icon="mdi:door-open"
        )
        self.send_command("lovelace/config/save", url_path=url_path, config=config)

    def add_automation(self, key: str, config: dict[str, Any]) -> None:
        self.request_json(f"config/automation/config/{key}", config)
        wait_until(
            lambda: any(
                state["attributes"].get("id") == key for state in self.request_json("states")
            )
        )

    def add_integration(self) -> None:
        """Submit the config flow with its suggested values, and wait for the backfill."""
        self.submit_flow("flow", DOMAIN)
        self.wait_until_watching()

    def set_options(self, **options: object) -> None:
        self.submit_flow("options/flow", self._registry_entries[0]["config_entry_id"], **options)

    def submit_flow(self, kind: str, handler: str, **values: object) -> None:
        """Submit a single-step flow with its suggested values, overridden by `values`."""
        flow_path = f"config/config_entries/{kind}"
        form = self.request_json(flow_path, {"handler": handler})
        result = self.request_json(
            f"{flow_path}/{form['flow_id']}", _get_suggested_values(form["data_schema"]) | values
        )
        if result["type"] != "create_entry":
            raise RuntimeError(f"Flow {handler} created no entry: {result.get('errors') or result}")

    def wait_until_watching(self) -> None:
        """Advance the clock until the status is `watching`, which takes a full minute of data."""

        def is_watching() -> bool:
            self.advance_one_second()
            return "status" in self.entities and self.get_state("status") == "watching"

        wait_until(is_watching)

    @property
    def _registry_entries(self) -> list[dict[str, Any]]:
        return [
            entry
            for entry in self.send_command("config/entity_registry/list")
            if entry["platform"] == DOMAIN
        ]

    @property
    def entities(self) -> dict[str, str]:
        """The integration's entity ids, by translation key."""
        return {entry["translation_key"]: entry["entity_id"] for entry in self._registry_entries}

    @property
    def device_id(self) -> str:
        return str(self._registry_entries[0]["device_id"])

    def get_state(self, key: str) -> str | None:
        """Return the state of the entity with the translation key `key`."""
        entity_id = self.entities[key]
        return next(
            (
                state["state"]
                for state in self.request_json("states")
                if state["entity_id"] == entity_id
            ),
            None,
        )

    def call_action(self, action: str, **data: object) -> None:
        self.request_json(f"services/{DOMAIN}/{action}", {"device_id": self.device_id, **data})

    def query_action(self, action: str, **data: object) -> Any:
        """Call an action of the integration and return its response."""
        path = f"services/{DOMAIN}/{action}?return_response"
        return self.request_json(path, {"device_id": self.device_id, **data})["service_response"]

    def get_log(self, start: float, end: float) -> Any:
        return self.query_action("get_visits", start=format_utc(start), end=format_utc(end))

    def get_visits(self, start: float, end: float) -> list[dict[str, Any]]:
        return list(self.get_log(start, end)["visits"])


def _get_suggested_values(fields: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the suggested values of a form's `fields`, including those in sections."""
    values = {}
    for field in fields:
        if field.get("type") == "expandable":
            values[field["name"]] = _get_suggested_values(field["schema"])
        elif "suggested_value" in field.get("description", {}):
            values[field["name"]] = field["description"]["suggested_value"]
    return values
