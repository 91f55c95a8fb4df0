import random

import pytest

import unspoof
from unspoof.inference.temporal.challenge import chance


@pytest.fixture(scope="session")
def checker():
    return unspoof.Checker()


@pytest.fixture(autouse=True)
def seeded_sessions(monkeypatch):
    """Sessions draw from the system's generator, which takes no seed."""
    seeded = random.Random(0)
    for name in ("random", "getrandbits"):
        monkeypatch.setattr(chance, name, getattr(seeded, name))
