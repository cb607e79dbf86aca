"""Releases the GIL during long executor jobs, so that they do not stall the event loop."""

from collections.abc import Callable, Iterable, Iterator
import threading
import time

from homeassistant.core import HomeAssistant

_ITEMS_PER_YIELD = 25


def yield_to_loop() -> None:
    """Release the GIL, so that the event loop's thread can run."""
    time.sleep(0)


def iterate_cooperatively[T](items: Iterable[T]) -> Iterator[T]:
    """Iterate over `items`, and release the GIL after every `_ITEMS_PER_YIELD` of them."""
    for count, item in enumerate(items, 1):
        if count % _ITEMS_PER_YIELD == 0:
            yield_to_loop()
        yield item


class Worker:
    """Serializes jobs with a thread lock, because a job outlives a cancelled waiting task."""

    def __init__(self, hass: HomeAssistant) -> None:
        self._hass = hass
        self._lock = threading.Lock()

    async def async_run[*Args, T](self, job: Callable[[*Args], T], *args: *Args) -> T:
        """Return the result of `job(*args)`, run in the executor."""

        def run_locked() -> T:
            with self._lock:
                return job(*args)

        return await self._hass.async_add_executor_job(run_locked)
