"""Builds the integration's zip archive and the command's wheel."""

import argparse
import json
from pathlib import Path
import shutil
import subprocess
import sys
from tempfile import TemporaryDirectory

from tools.instance import INTEGRATION_PATH, REPOSITORY_ROOT, install_integration


def build_zip(output_directory: Path) -> Path:
    version = json.loads((REPOSITORY_ROOT / INTEGRATION_PATH / "manifest.json").read_text())[
        "version"
    ]
    with TemporaryDirectory() as temporary_directory:
        staging_directory = Path(temporary_directory)
        install_integration(staging_directory)
        shutil.copy(REPOSITORY_ROOT / "LICENSE", staging_directory / INTEGRATION_PATH)
        stem = output_directory / f"visitor_detection-{version}"
        return Path(shutil.make_archive(str(stem), "zip", staging_directory))


def build_wheel(output_directory: Path) -> Path:
    with TemporaryDirectory() as temporary_directory:
        # Build through an sdist, so that stale files in build/ cannot enter the wheel.
        command = [sys.executable, "-m", "build", "-qq", "--installer", "uv"]
        subprocess.run([*command, "--outdir", temporary_directory], cwd=REPOSITORY_ROOT, check=True)
        (wheel,) = Path(temporary_directory).glob("*.whl")
        return Path(shutil.copy(wheel, output_directory))


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/release", description=__doc__)
    parser.add_argument("output_directory", nargs="?", type=Path, default=REPOSITORY_ROOT / "dist")
    output_directory = parser.parse_args().output_directory.resolve()
    output_directory.mkdir(parents=True, exist_ok=True)
    print(build_zip(output_directory))
    print(build_wheel(output_directory))


if __name__ == "__main__":
    main()
