import pytest
from toy import make_data

from unspoof.training import runs


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    return make_data(tmp_path_factory.mktemp("toy"))


@pytest.fixture
def no_export(monkeypatch):
    monkeypatch.setattr(runs, "export_model", lambda *arguments: None)
