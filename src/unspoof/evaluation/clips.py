"""Pooling a score file's frames by clip, with the rule that `check` applies to a video."""

import math

import numpy as np

from unspoof.evaluation.scores import CONDITION, VERDICTS, Column, ScoreTable
from unspoof.inference.results import Result
from unspoof.inference.temporal.policies import SAMPLES_A_SECOND, clip_verdict


def pool_clips(table: ScoreTable) -> ScoreTable:
    """One row a clip, with the median of its scores. Its rows count as successive samples."""
    keys = table.combined_codes("source", "clip", "label", "species", "split", *CONDITION)
    alone = table["clip"].is_("")
    keys[alone] = -1 - np.arange(alone.sum())
    _, first, counts = np.unique(keys, return_index=True, return_counts=True)
    clips = np.split(np.argsort(keys, kind="stable"), np.cumsum(counts)[:-1])
    columns = dict(table.where(first).columns)
    if table["verdict"].present() != [""]:
        called_live = table.sorted_scores(table["verdict"].is_("live"))
        threshold = float(called_live[0]) if len(called_live) else math.inf
        codes = [VERDICTS.index(_verdict(table.where(rows), threshold)) for rows in clips]
        columns["verdict"] = Column(np.array(codes, np.int32), list(VERDICTS))
    answered = (table.scores[rows][~np.isnan(table.scores[rows])] for rows in clips)
    return ScoreTable(np.array([np.median(s) if len(s) else np.nan for s in answered]), columns)


def _verdict(clip: ScoreTable, live_threshold: float) -> str:
    verdicts = clip["verdict"]
    frames = [
        Result(
            verdicts.names[code] or "undecided",
            None if math.isnan(score) else score,
            time=number / SAMPLES_A_SECOND,
        )
        for number, (code, score) in enumerate(zip(verdicts.codes, clip.scores, strict=True))
    ]
    return clip_verdict(frames, len(frames) / SAMPLES_A_SECOND, live_threshold).verdict
