"""The benchmark fails if the integration logs an error."""

import pytest

from custom_components.visitor_detection.engine.engine import Engine
from tools.benchmark.timing import raise_on_logged_error


async def test_handled_error_aborts_measurement(home, monkeypatch):
    with raise_on_logged_error():
        await home.advance_by(minutes=2)
    with monkeypatch.context() as patched:
        patched.setattr(Engine, "check_clock", lambda *_: 1 / 0)
        with pytest.raises(RuntimeError, match="ZeroDivisionError"), raise_on_logged_error():
            await home.advance_by(minutes=2)
