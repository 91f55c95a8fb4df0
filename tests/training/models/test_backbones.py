import pytest
import timm
import torch
from toy import DINO, VIT

from unspoof import UnspoofError
from unspoof.training import api
from unspoof.training.config import PretrainConfig, TrainConfig
from unspoof.training.models import backbones
from unspoof.training.models.classifier import Classifier

NARROW = {"embed_dim": 16, "depth": 2, "num_heads": 2}
# One of each main family, with what shrinks it.
FAMILIES = {
    "test_vit": {},
    "test_vit3": {},  # No class token.
    "vit_base_patch16_clip_224.openai": NARROW,  # Its own mean and std, and norm_pre.
    "vit_small_patch14_reg4_dinov2": NARROW,
    "deit_tiny_distilled_patch16_224": NARROW,
    "beit_base_patch16_224": NARROW,
    "eva02_tiny_patch14_224": NARROW,
    "swin_tiny_patch4_window7_224": {"embed_dim": 8, "depths": (1,) * 4, "num_heads": (1,) * 4},
    "test_maxvit": {},
    "test_convnext": {},
    "test_efficientnet": {},
    "test_resnet": {},
}


def shrink(monkeypatch, options):
    create = timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda *a, **k: create(*a, **k, **options))


@pytest.mark.parametrize("name", FAMILIES)
def test_features_are_those_of_timm(name, monkeypatch):
    shrink(monkeypatch, FAMILIES[name])
    torch.manual_seed(0)
    size = 56 if "patch14" in name else 64
    network = Classifier(TrainConfig(backbone=name, weights="random", size=size, taps=1)).eval()
    model, pixels = network.backbone, torch.randint(0, 256, (2, size, size, 3), dtype=torch.uint8)
    config = timm.data.resolve_model_data_config(model)
    mean, std = (torch.tensor(config[key])[:, None, None] for key in ("mean", "std"))
    if transformer := hasattr(model, "num_prefix_tokens"):
        model.norm = torch.nn.LayerNorm(model.embed_dim)
    elif "swin" in name:
        model.norm = torch.nn.Identity()
    features = model.forward_features((pixels.permute(0, 3, 1, 2) / 255 - mean) / std)
    if transformer:
        wanted = features[:, model.num_prefix_tokens :].mean(1)
    else:
        wanted = features.mean((1, 2) if "swin" in name else (2, 3))
    pooled = network.pool(pixels, torch.full((2, 4), 0.3))[0]
    torch.testing.assert_close(pooled[:, : wanted.shape[1]], wanted, atol=1e-4, rtol=1e-3)


def test_a_format_1_run_keeps_the_input_that_it_was_trained_on(monkeypatch):
    shrink(monkeypatch, NARROW)
    config = TrainConfig(**VIT | {"backbone": "vit_base_patch16_clip_224", "as_pretrained": False})
    network = Classifier(config)
    assert torch.equal(network.normalise.gain, backbones.Normalise().gain)
    assert not network.backbone.norm_pre.weight.requires_grad


def test_default_sizes_fit_the_patches():
    config = PretrainConfig(backbone="deit_tiny_patch16_224")
    assert (config.size, config.local_size) == (160, 64)
    with pytest.raises(ValueError, match="multiple of 16, such as 160 or 176"):
        TrainConfig(backbone="deit_tiny_patch16_224", size=168)


def test_what_cannot_work_is_refused_by_name_and_leaves_the_folder_free(data, tmp_path, no_export):
    for name in ("no_such_net", "test_vit.no_such_tag", "inception_v3"):
        with pytest.raises(UnspoofError, match=f"backbone {name}"):
            api.train(data, tmp_path, **VIT | {"backbone": name})
    with pytest.raises(UnspoofError, match=r"test_resnet.*takes a ViT"):
        api.pretrain(data, tmp_path, **DINO | {"backbone": "test_resnet"})
    assert (api.train(data, tmp_path, **VIT | {"epochs": 0}) / "probe.safetensors").exists()


def test_swin_trains_through_to_a_model(data, tmp_path, monkeypatch):
    shrink(monkeypatch, FAMILIES[name := "swin_tiny_patch4_window7_224"])
    model = api.train(data, tmp_path, **VIT | {"backbone": name, "size": 64, "epochs": 1})
    assert '"weights": "16-bit", "agreement": 1.0' in (model / "model.json").read_text()
