"""One small reader for each data set. The first that recognises a folder reads it."""

from unspoof.data.readers import (
    casia_fasd,
    casia_surf,
    celeba_spoof,
    lcc_fasd,
    msu_mfsd,
    nuaa,
    oulu_npu,
    plain,
    replay_attack,
)
from unspoof.data.readers.common import Layout

LAYOUTS: tuple[Layout, ...] = (
    celeba_spoof.LAYOUT,
    casia_surf.CHALLENGE_LAYOUT,
    casia_surf.LAYOUT,
    nuaa.LAYOUT,
    lcc_fasd.LAYOUT,
    oulu_npu.LAYOUT,
    replay_attack.LAYOUT,
    msu_mfsd.LAYOUT,
    casia_fasd.LAYOUT,
    plain.LAYOUT,
)
