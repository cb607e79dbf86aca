# Sourced by the other scripts. It installs everything under .envs/.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
ENVS="$PWD/.envs"

if ! UV=$(command -v uv); then
  UV="$ENVS/uv/bin/uv"
  if [ ! -x "$UV" ]; then
    echo "Installing uv"
    # Outside the repository, as pyenv fails if the release in .python-version is not installed.
    (cd / && python3 -m pip install --quiet --root-user-action ignore --target "$ENVS/uv" uv) || {
      echo "This needs uv, or python3 with pip." >&2
      exit 1
    }
  fi
fi

CONDA=$(type -P micromamba mamba conda | head -n 1) || true

# Usage: install_conda_package DIRECTORY SPECIFIER
install_conda_package() {
  echo "Installing $2" >&2
  "$CONDA" create --yes --quiet --prefix "$1" --override-channels --channel conda-forge "$2" >&2
}

# Usage: find_python [SPECIFIER DIRECTORY_NAME]
# Prints the path of a matching Python, by default one that can run Home Assistant. If there is
# none, it installs one.
find_python() {
  local specifier="${1:->=3.14.2,<3.15}" prefix="$ENVS/${2:-python}"
  if [ -x "$prefix/bin/python" ]; then
    echo "$prefix/bin/python"
  elif "$UV" python find --no-project --system "$specifier" 2>/dev/null; then
    return
  elif [ -n "$CONDA" ]; then
    install_conda_package "$prefix" "python$specifier" && echo "$prefix/bin/python"
  elif "$UV" python install --no-bin "$specifier" >&2; then
    "$UV" python find --no-project --system "$specifier"
  else
    echo "Could not install Python $specifier. Install it, or micromamba, and try again." >&2
    return 1
  fi
}

# Puts the Node.js release in .node-version on the PATH, and installs it if it is missing.
activate_node() {
  local major
  major=$(cat .node-version)
  PATH="$ENVS/node/bin:$PATH"
  if [[ "$(node --version 2>/dev/null)" == "v$major."* ]]; then
    return
  elif [ -n "$CONDA" ]; then
    install_conda_package "$ENVS/node" "nodejs=$major"
    hash -r
  else
    echo "Node.js $major was not found. Install it, or micromamba, and try again." >&2
    return 1
  fi
}

# Usage: environment NAME
# Synchronizes the virtual environment .envs/NAME with requirements/NAME.txt.
environment() {
  local directory="$ENVS/$1" python
  if [ ! -x "$directory/bin/python" ]; then
    python=$(find_python)
    echo "Installing the $1 environment"
    "$UV" venv --quiet --clear --no-project --python "$python" "$directory"
  fi
  "$UV" pip sync --quiet --python "$directory" "requirements/$1.txt"
}
