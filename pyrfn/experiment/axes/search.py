"""The settings that `--tune` tries: a random search that every method gets the same share of."""

import random
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import count, islice
from math import prod
from typing import Any

from pyrfn.config import RunConfig
from pyrfn.errors import UserError
from pyrfn.settings import Layer
from pyrfn.steps.resolving import resolve
from pyrfn.steps.settings import option

RATE_FACTORS = (0.25, 0.4, 0.63, 1, 1.6, 2.5, 4)
WEIGHT_DECAYS = (0, 1e-4, 1e-3, 1e-2)
ATTEMPTS = 50  # draws for each trial, before a space counts as used up

Draw = dict[str, Any]  # by dotted key


def search_space(config: RunConfig, fixed: Collection[str]) -> dict[str, Sequence[object]]:
    """The optimiser's two settings and the methods' own, less those that the user has set."""
    from pyrfn.model.model import methods_of  # imports torch

    rate = config.train.learning_rate
    space: dict[str, Sequence[object]] = {
        "train.learning_rate": [float(f"{rate * factor:.3g}") for factor in RATE_FACTORS],
        "train.weight_decay": WEIGHT_DECAYS,
    }
    for name, method in methods_of(config).items():
        space |= {f"methods.{name}.{key}": values for key, values in method.search_space.items()}
    return {key: values for key, values in space.items() if values and key not in fixed}


def candidates(
    config: RunConfig, fixed: Collection[str], trials: int
) -> list[tuple[Draw, RunConfig]]:
    """The settings as they are, then distinct draws. Asking for more keeps the first ones."""
    space, found = search_space(config, fixed), [(Draw(), config)]
    for draw in islice(_draws(space), ATTEMPTS * min(trials, prod(map(len, space.values())))):
        if len(found) == trials:
            break
        layer = Layer(config.model_dump())
        for key, value in draw.items():
            layer |= option("--tune", key, value)
        try:
            drawn = resolve(layer, None)
        except UserError:  # such as λ = 0 after a method whose work that would erase
            continue
        if all(drawn != earlier for _, earlier in found):
            found.append((draw, drawn))
    return found


def _draws(space: Mapping[str, Sequence[object]]) -> Iterator[Draw]:
    """Each setting goes through all its values before any recurs.

    Their order depends on the setting's name alone, so all methods try the same learning rates.
    """
    for turn in count():
        draw = {}
        for key, values in space.items():
            cycle, place = divmod(turn, len(values))
            draw[key] = random.Random(f"{key} {cycle}").sample(list(values), len(values))[place]
        yield draw
