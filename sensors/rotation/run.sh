#!/usr/bin/env bash
# bash run.sh INPUT OUTPUT [FLAGS]: `signscout rotation`, on the versions that requirements.txt pins.
# A Python that has them is used as it is. Otherwise the first run installs them into a cached virtual environment.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
python=${PYTHON:-python3}

has_pins() {
  "$1" -m pip install --no-index --dry-run --disable-pip-version-check -r "$here/requirements.txt" >/dev/null 2>&1
}

if ! has_pins "$python"; then
  venv=${XDG_CACHE_HOME:-$HOME/.cache}/signscout/rotation-$("$python" -c 'import sys; print(sys.implementation.cache_tag)')
  if ! has_pins "$venv/bin/python"; then
    echo "signscout: installing the pinned packages into $venv" >&2
    "$python" -m venv "$venv"
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --only-binary :all: -r "$here/requirements.txt" >&2
  fi
  python=$venv/bin/python
fi
exec "$python" "$here/../.." rotation "$@"
