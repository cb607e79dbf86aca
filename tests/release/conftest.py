"""Fixtures for the release artifacts, and a repository to install from."""

import subprocess
import sys

import pytest

from tools.instance import REPOSITORY_ROOT


@pytest.fixture(scope="session")
def dist(tmp_path_factory):
    directory = tmp_path_factory.mktemp("dist")
    subprocess.run(
        [sys.executable, "-m", "tools.release", directory], cwd=REPOSITORY_ROOT, check=True
    )
    return directory


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """A clone of the working tree without the files that git ignores."""
    directory = tmp_path_factory.mktemp("repository")
    git = ["git", "--git-dir", directory / "origin.git", "--work-tree", REPOSITORY_ROOT]
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for command in (
        ["git", "init", "--quiet", "--bare", directory / "origin.git"],
        [*git, "add", "--all"],
        [*git, *author, "commit", "--quiet", "--no-gpg-sign", "--message", "Release"],
        ["git", "clone", "--quiet", directory / "origin.git", directory / "clone"],
    ):
        subprocess.run(command, cwd=REPOSITORY_ROOT, check=True)
    return directory / "clone"
