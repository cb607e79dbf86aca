"""Tests the demo by following its printed instructions."""

import re
import signal
import subprocess
import sys

from playwright.sync_api import expect
import psutil
import pytest

from tools.instance import REPOSITORY_ROOT
from tools.instance.api import DEFAULT_TIMEOUT

# The demo's data depends on the current time, so the clock is set for reproducibility.
FIXED_TIME_DEMO_SCRIPT = """
import runpy, time_machine
with time_machine.travel("2026-07-01T12:00:20Z"):
    runpy.run_module("tools.demo", run_name="__main__")
"""


def read_until(lines, pattern):
    for line in lines:
        if match := re.search(pattern, line):
            return match
    raise AssertionError(f"The demo ended before it printed {pattern}")


@pytest.mark.timeout(5 * DEFAULT_TIMEOUT)
def test_demo_allows_login_announces_visit_and_stops(browser):
    command = [sys.executable, "-c", FIXED_TIME_DEMO_SCRIPT]
    with subprocess.Popen(command, cwd=REPOSITORY_ROOT, stdout=subprocess.PIPE, text=True) as demo:
        try:
            address = read_until(demo.stdout, r"http://127\.0\.0\.1:\S+")[0]
            username, password = read_until(demo.stdout, r"username (\w+) .* (\w+)$").groups()
            (home_assistant,) = psutil.Process(demo.pid).children()
            with browser.new_context() as context:
                context.set_default_timeout(DEFAULT_TIMEOUT * 1000)
                page = context.new_page()
                page.goto(address)
                page.locator("input[name=username]").fill(username)
                page.locator("input[name=password]").fill(password)
                page.keyboard.press("Enter")
                card = page.locator("visitor-detection-card")
                expect(card.get_by_text("Physiotherapist").first).to_be_visible()
            read_until(demo.stdout, "visit_started")
        finally:
            demo.send_signal(signal.SIGINT)
        read_until(demo.stdout, "Stopped")
    assert demo.returncode == 0
    assert not home_assistant.is_running()
