"""Training and export. The only package that imports PyTorch."""

import os

# The hub is asked for weights and told nothing else.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
