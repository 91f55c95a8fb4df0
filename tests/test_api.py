import pytest
from helpers import replay

import unspoof
from unspoof import errors
from unspoof.cli.main import app
from unspoof.parallel import cpu_quota


def test_every_command_is_a_function_of_the_package():
    assert all(callable(getattr(unspoof, name)) for name in app.commands)
    assert all(hasattr(unspoof, name) for name in unspoof.__all__)
    assert unspoof.check(unspoof.EXAMPLE) and not unspoof.check(replay())


@pytest.mark.parametrize("verb", ["train", "pretrain", "serve", "camera"])
def test_a_verb_without_its_extra_says_what_to_install(verb, monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda name: None)
    with pytest.raises(unspoof.MissingExtraError):
        getattr(unspoof, verb)(*["data.csv", "out"] * verb.endswith("train"))


def test_the_checker_shows_only_what_the_docs_describe(checker):
    public = {name for name in dir(checker) if name[0] != "_"}
    assert public == {"check", "check_many", "session", "stream", "model", "operating_point"}


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/a/b", {"a/cpu.max": "150000 100000", "a/b/cpu.max": "max 100000"}, 1.5),
        ("4:cpu:/x", {"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000"}, 2),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "1000"}, float("inf")),
    ],
)
def test_a_containers_cpu_quota_is_read(tmp_path, groups, files, cores):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cpu_quota(tmp_path) == cores
