"""The wall clock, and a timer that fires once a minute even if the wall clock jumps."""

from collections.abc import Callable
from datetime import datetime
import time

from homeassistant.core import CALLBACK_TYPE, HassJob, HomeAssistant, callback
from homeassistant.helpers.event import async_call_later
from homeassistant.util import dt as dt_util

from ..engine.preprocessing.bursts import LOOKAHEAD
from ..engine.units import MINUTE


def get_timestamp() -> float:
    """Return the current time in seconds since the epoch."""
    return time.time()


def to_timestamp(value: datetime) -> float:
    """Return `value` in seconds since the epoch, at least 0. A naive `value` is local time."""
    aware = value.replace(tzinfo=value.tzinfo or dt_util.get_default_time_zone())
    return max(0.0, aware.timestamp())


class MinuteTimer:
    """Calls `action` `LOOKAHEAD` seconds after each minute, and measures wall clock jumps."""

    def __init__(self, hass: HomeAssistant, action: Callable[[], None]) -> None:
        self._hass = hass
        self._action = action
        self._job = HassJob(self._async_handle_timer, "visitor detection", cancel_on_shutdown=True)
        self._cancel: CALLBACK_TYPE | None = None
        self._offset = get_timestamp() - time.monotonic()

    def take_clock_jump(self) -> float:
        """Return the seconds that the wall clock gained on the monotonic since the last call."""
        previous_offset = self._offset
        self._offset = get_timestamp() - time.monotonic()
        return self._offset - previous_offset

    @property
    def has_clock_jump(self) -> bool:
        """Whether `take_clock_jump` would return a second or more, in either direction."""
        return abs(get_timestamp() - time.monotonic() - self._offset) >= 1

    def start(self) -> None:
        self.stop()
        delay = MINUTE - (get_timestamp() - LOOKAHEAD) % MINUTE
        self._cancel = async_call_later(self._hass, delay, self._job)

    def stop(self) -> None:
        if self._cancel is not None:
            self._cancel()
            self._cancel = None

    @callback
    def _async_handle_timer(self, _: datetime) -> None:
        self.start()
        self._action()
