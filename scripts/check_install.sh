#!/usr/bin/env bash
# The base install of the last commit, from a git URL into a new environment: it must check the
# example without PyTorch, and stay under 400 MB.
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

python3 -m venv env
env/bin/pip install -q "git+file://$repository"
env/bin/unspoof check --example
env/bin/unspoof check --example --model fast
env/bin/python -c "import importlib.util; assert not importlib.util.find_spec('torch')"
megabytes=$(du -sm env | cut -f1)
echo "the environment takes $megabytes MB"
test "$megabytes" -lt 400
