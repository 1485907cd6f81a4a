"""t-SNE maps of instance statistics."""

import numpy as np
from sklearn.manifold import TSNE

from pyrfn.analysis.probes import standardised

PERPLEXITY = 30


def tsne(values: np.ndarray, seed: int) -> np.ndarray:
    """(examples, 2), from standardised columns. With nothing that varies, all points coincide."""
    if not (values := standardised(values, values)).any():
        return np.zeros((len(values), 2))
    perplexity = min(PERPLEXITY, (len(values) - 1) / 3)
    return TSNE(perplexity=perplexity, random_state=seed).fit_transform(values)
