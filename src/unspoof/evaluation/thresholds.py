"""Where a model's threshold lies, for a score file that was counted by verdict."""

import json

from unspoof.evaluation.evaluate import Evaluation
from unspoof.file_names import SPEC_FILE
from unspoof.inference.spec import SHIPPED_NAMES, find_model, model_digest


def threshold_range(evaluation: Evaluation) -> tuple[float, float] | None:
    """The threshold twice where it is known, and otherwise the range that the verdicts leave."""
    if evaluation.threshold is not None:
        return evaluation.threshold, evaluation.threshold
    rows = evaluation.rows
    accepted = rows.sorted_scores(rows["verdict"].is_("live"))
    refused = rows.sorted_scores(rows["verdict"].is_("attack") | rows["reason"].is_("uncertain"))
    low = float(refused[-1]) if len(refused) else -float("inf")
    high = float(accepted[0]) if len(accepted) else float("inf")
    folders = [evaluation.path if evaluation.path.is_dir() else evaluation.path.parent]
    folders += [find_model(name) for name in SHIPPED_NAMES]
    digests = [name.rpartition("@")[2] for name in rows["model"].present() if "@" in name]
    for folder in (folder for folder in folders if (folder / SPEC_FILE).is_file()):
        if folder == evaluation.path or model_digest(folder).startswith(tuple(digests)):
            spec = json.loads((folder / SPEC_FILE).read_text(encoding="utf-8-sig"))
            # A target or a threshold given to `score` may have replaced the model's own.
            if low < (threshold := float(spec["thresholds"]["live"])) <= high:
                return threshold, threshold
    return (low, high) if len(refused) and len(accepted) and low < high else None
