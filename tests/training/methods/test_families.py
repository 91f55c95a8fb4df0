import pytest
from PIL import Image, ImageOps
from toy import VIT, make_data

import unspoof
from unspoof.data.manifest import read_manifest, write_manifest
from unspoof.inference.spec import ModelSpec
from unspoof.training import api
from unspoof.training.families import FAMILIES, family_of


@pytest.mark.parametrize(
    ("species", "family"),
    [("paper_mask", "mask"), ("a4", "print"), ("cartoon", "artwork"), ("phone", "screen")],
)
def test_a_species_joins_a_family_by_its_words(species, family):
    assert family_of(species) == family


@pytest.mark.parametrize("epochs", [0, 1])
def test_each_family_gets_its_own_head(epochs, tmp_path):
    samples = read_manifest(data := make_data(tmp_path))
    for number, sample in enumerate(samples[1::2]):
        sample.species = ("print", "replay")[number % 2]
        if sample.species == "print":  # Green, where the replays are blue.
            grey = Image.open(sample.path).convert("L")
            ImageOps.colorize(grey, "black", "white", "#20c020").save(sample.path)
    write_manifest(samples, data)
    settings = VIT | {"epochs": epochs, "probe_images": 96, "augment": "none", "quantize": False}
    model = api.train(data, tmp_path / "run", **settings)
    heads = dict(zip(FAMILIES, ModelSpec.read(model).heads, strict=False))
    assert [name for name, head in heads.items() if any(head.weights)] == ["screen", "print"]
    checker = unspoof.Checker(model)
    for sample in samples[-12:]:
        wanted = {"print": "print", "replay": "screen", "": None}[sample.species]
        result = checker.check(sample.path, sample.box)
        assert result.attack_type == wanted or (not wanted and result.verdict != "attack")
