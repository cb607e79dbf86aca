"""Fixtures for a real Home Assistant with a simulated home, and a logged-in Chromium."""

from contextlib import ExitStack
import json
import shutil

from playwright.sync_api import expect, sync_playwright
import pytest

from tools.instance import Instance, create_playback, install_integration
from tools.instance.api import DEFAULT_TIMEOUT

HISTORY_DAYS = 8


@pytest.fixture(scope="session")
def prepared_instance(tmp_path_factory):
    """A stopped instance with history and the integration's files, but no entry. Run copies."""
    instance = Instance.prepare(tmp_path_factory.mktemp("prepared"), create_playback(HISTORY_DAYS))
    install_integration(instance.config_directory)
    return instance


@pytest.fixture(scope="session")
def trained_instance(prepared_instance, tmp_path_factory):
    """A stopped instance whose entry has been trained on the history. Run copies."""
    with prepared_instance.copy(tmp_path_factory.mktemp("learnt") / "config") as instance:
        instance.api.add_integration()
    return instance


@pytest.fixture
def instance(trained_instance, tmp_path):
    """A running copy of `trained_instance` for one test."""
    with trained_instance.copy(tmp_path / "config") as instance:
        instance.api.wait_until_watching()
        yield instance


@pytest.fixture(scope="module")
def shared_instance(trained_instance, tmp_path_factory):
    """A running copy of `trained_instance` for a module's read-only tests."""
    with trained_instance.copy(tmp_path_factory.mktemp("shared") / "config") as instance:
        instance.api.wait_until_watching()
        yield instance


@pytest.fixture(scope="session")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)  # None selects Playwright's build.
    expect.set_options(timeout=DEFAULT_TIMEOUT * 1000 / 3)
    with sync_playwright() as playwright:
        # No name resolves, so neither the browser nor a page can reach beyond loopback.
        rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=path, args=[rules, "--disable-quic"])


@pytest.fixture
def open_page(browser):
    """Return a function that opens a path in a new, logged-in context on the instance's clock.

    Its keyword arguments are passed to Playwright's `new_context`.
    """
    with ExitStack() as contexts:

        def open_page(instance, path, *, token=None, **options):
            url = instance.api.url
            now = instance.now
            tokens = {
                "hassUrl": url,
                "access_token": token or instance.token,
                "expires": (now + 10**8) * 1000,
            }
            storage = [{"name": "hassTokens", "value": json.dumps(tokens)}]
            defaults = {
                "base_url": url,
                "locale": "en-GB",
                "timezone_id": instance.playback.recording.time_zone,
                "service_workers": "block",
                "storage_state": {"origins": [{"origin": url, "localStorage": storage}]},
            }
            context = contexts.enter_context(browser.new_context(**defaults | options))
            context.set_default_timeout(DEFAULT_TIMEOUT * 1000 / 3)
            context.clock.set_system_time(now)
            page = context.new_page()
            page.goto(path)
            return page

        yield open_page
