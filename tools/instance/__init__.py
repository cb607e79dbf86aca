"""Runs a real Home Assistant on loopback, with a simulated home and a controllable clock."""

from .config_directory import INTEGRATION_PATH, REPOSITORY_ROOT, install_integration
from .instance import PASSWORD, USERNAME, Instance
from .playback import Playback, create_playback

__all__ = [
    "INTEGRATION_PATH",
    "PASSWORD",
    "REPOSITORY_ROOT",
    "USERNAME",
    "Instance",
    "Playback",
    "create_playback",
    "install_integration",
]
