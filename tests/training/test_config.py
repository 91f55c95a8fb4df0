import pytest

from unspoof import UnspoofError
from unspoof.training.config import PRESETS, preset_config, read_settings


def test_settings_are_typed_and_unknown_keys_refused(tmp_path):
    (tmp_path / "c.toml").write_text('epochs = 3\nbackbone = "vit-b"\nlr = 0.1\n')
    settings = read_settings(tmp_path / "c.toml", ["lr=1e-4", "planes=depth,ir", "clip_norm=null"])
    config = preset_config("default", settings)
    assert (config.epochs, config.lr, config.planes) == (3, 1e-4, ("depth", "ir"))
    assert preset_config("default", {"augment": "Camera "}).augment == "camera"
    assert config.backbone.startswith("vit_base") and config.clip_norm is None
    for bad, cause in (({"epoch": 1}, "unknown key 'epoch'"), ({"size": 260}, "252 or 266")):
        with pytest.raises(UnspoofError, match=cause):
            preset_config("default", bad)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_saved_config_repeats_its_run(preset, tmp_path):
    config = preset_config(preset, {})
    (tmp_path / "config.json").write_text(config.model_dump_json())
    assert preset_config(preset, read_settings(tmp_path / "config.json")) == config
