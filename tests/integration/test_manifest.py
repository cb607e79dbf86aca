"""The manifest declares what the integration imports, by the rules of hassfest."""

import ast
from importlib.metadata import packages_distributions, requires
import json
import sys

from homeassistant.const import Platform
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
import pytest

from tools.instance import INTEGRATION_PATH, REPOSITORY_ROOT

INTEGRATION_DIRECTORY = REPOSITORY_ROOT / INTEGRATION_PATH
MANIFEST = json.loads((INTEGRATION_DIRECTORY / "manifest.json").read_text(encoding="utf-8"))
ALWAYS_LOADED_COMPONENTS = {"homeassistant", "websocket_api"}
PLATFORM_COMPONENTS = {*Platform, "backup", "diagnostics", "repairs"}
"""Components that need no declaration if the integration has a platform module of that name."""


@pytest.fixture(scope="module")
def imported_names():
    """The dotted name of each absolute import, including those inside functions."""
    names = set()
    for path in INTEGRATION_DIRECTORY.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.level == 0:
                names |= {f"{node.module}.{alias.name}" for alias in node.names}
    return names


@pytest.mark.slow
def test_manifest_declares_every_imported_component(imported_names):
    components = {
        name.split(".")[2]
        for name in imported_names
        if name.startswith("homeassistant.components.")
    }
    platforms = PLATFORM_COMPONENTS & {path.stem for path in INTEGRATION_DIRECTORY.glob("*.py")}
    declared = {*MANIFEST["dependencies"], *MANIFEST["after_dependencies"]}
    assert "recorder" in components
    assert components - declared - platforms - ALWAYS_LOADED_COMPONENTS == set()


@pytest.mark.slow
def test_manifest_requires_every_imported_library_that_core_lacks(imported_names):
    requirements = [*MANIFEST["requirements"], *requires("homeassistant"), "homeassistant"]
    available = {canonicalize_name(Requirement(text).name) for text in requirements}
    distributions = packages_distributions()
    packages = {name.partition(".")[0] for name in imported_names} - sys.stdlib_module_names
    missing = {
        package
        for package in packages
        if available.isdisjoint(map(canonicalize_name, distributions.get(package, ())))
    }
    assert "numpy" in packages
    assert missing == set()
