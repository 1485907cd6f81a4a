"""Finding the stretches of the negatives that a half-trained network takes for a word."""

import numpy as np
import torch

from pyrfn.data.datadir import SILENCE, UNKNOWN
from pyrfn.data.negatives import HARD_STARTS, Negatives
from pyrfn.model.device import flushing_denormals
from pyrfn.model.model import Model

SEARCHES = (0.3, 0.5, 0.7)  # when they take place, as shares of the epochs
HOPS_A_WINDOW = 4
HARD_SHARE = 0.03  # of the stretches that were searched
SAMPLES_AT_ONCE = 2**19


def is_time_to_search(epoch: int, epochs: int) -> bool:
    return epoch > 0 and epoch in {round(share * epochs) for share in SEARCHES}


@flushing_denormals()
@torch.no_grad()
def keep_hardest(model: Model, negatives: Negatives, most: int, chance: np.random.Generator) -> str:
    """Search up to `most` stretches, and those kept before. Returns a line for the log."""
    kept, length = negatives.hard.starts, negatives.length
    grid = np.arange(0, len(negatives.audio) - length + 1, max(length // HOPS_A_WINDOW, 1))
    drawn = torch.from_numpy(chance.permutation(grid)[:most]).to(kept.device)
    starts = torch.cat([drawn, kept[kept >= 0]]).unique()
    words = [n for n, label in enumerate(model.labels) if label not in (SILENCE, UNKNOWN)]
    scores = torch.cat([
        model(negatives.stretches(part)).log_softmax(1)[:, words].amax(1).exp()
        for part in starts.split(SAMPLES_AT_ONCE // length + 1)
    ])  # fmt: skip
    hardest = starts[scores.topk(min(int(HARD_SHARE * len(starts)) + 1, HARD_STARTS)).indices]
    kept.copy_(hardest[torch.arange(HARD_STARTS) % len(hardest)])
    return (
        f"{int((scores > 0.5).sum()):,} of {len(starts):,} stretches of the negatives pass for a "
        f"word; training goes on with more of the hardest {len(hardest):,}"
    )
