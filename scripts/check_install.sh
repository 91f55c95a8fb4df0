#!/usr/bin/env bash
# Installs the last commit into new environments, and uses each as a newcomer would:
# the base install, then the light extras at their newest and at their lowest allowed versions.
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
uv=$repository/.venv/bin/uv
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
git clone -q "$repository" source

python3 -m venv base
base/bin/pip install -q ./source
base/bin/unspoof check --example
base/bin/unspoof check --example --model fast
base/bin/python -c "import importlib.util; assert not importlib.util.find_spec('torch')"
megabytes=$(du -sm base | cut -f1)
echo "the base environment takes $megabytes MB"
test "$megabytes" -lt 400

for resolution in highest lowest-direct; do
    echo "== $resolution"
    python3 -m venv "$resolution"
    "$uv" pip install -q --python "$resolution/bin/python" --resolution "$resolution" \
        -r source/pyproject.toml --extra heic --extra video --extra serve --extra report \
        --extra redis --extra camera --extra cuda
    "$uv" pip install -q --python "$resolution/bin/python" --no-deps ./source
    PYTHONPATH=source/tests "$resolution/bin/python" source/scripts/use_install.py
done
