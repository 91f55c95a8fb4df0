import pytest
from toy import VIT, make_data

from unspoof.training import api, runs


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    return make_data(tmp_path_factory.mktemp("toy"))


@pytest.fixture(scope="session")
def vit_run(data, tmp_path_factory):
    return api.train(data, tmp_path_factory.mktemp("runs") / "vit", **VIT)


@pytest.fixture
def no_export(monkeypatch):
    monkeypatch.setattr(runs, "export_model", lambda *arguments: None)
