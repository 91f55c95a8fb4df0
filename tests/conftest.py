import pytest

import unspoof


@pytest.fixture(scope="session")
def checker():
    return unspoof.Checker()
