"""The ways of adapting a classifier, by name."""

from pyrfn.errors import UserError, suggest
from pyrfn.model.model import Model
from pyrfn.scoring.adaptation import AUTO
from pyrfn.use.adapters.bands import Bands
from pyrfn.use.adapters.base import Adapter
from pyrfn.use.adapters.batch_norm import BatchNorm
from pyrfn.use.adapters.self_training import SelfTraining
from pyrfn.use.adapters.spectrum import Spectrum
from pyrfn.use.adapters.tent import Tent

# In the order in which combined ones are applied: each needs what comes before it to be settled.
ADAPTERS: dict[str, Adapter] = {
    "spectrum": Spectrum(),
    "bands": Bands(),
    "batch_norm": BatchNorm(),
    "tent": Tent(),
    "self_training": SelfTraining(),
}
OVERLAPS = {
    ("spectrum", "bands"): "both correct the input's bands",
    ("batch_norm", "tent"): "tent measures batch norm's statistics itself",
}


def parse_adapters(text: str, model: Model) -> list[str]:
    """`a+b` combines two. `auto` gives none, and leaves them to `adapt_classifier`."""
    names = [] if text == AUTO else text.split("+")
    for name in names:
        if name not in ADAPTERS:
            advice = suggest(name, [AUTO, *ADAPTERS])
            raise UserError(f"'{name}' is no way of adapting a classifier; {advice}")
        if reason := ADAPTERS[name].refusal(model):
            raise UserError(f"cannot adapt this model with {name}: {reason}")
    for pair, reason in OVERLAPS.items():
        if set(pair) <= set(names):
            raise UserError(f"cannot adapt with '{text}': {reason}; choose one")
    return [name for name in ADAPTERS if name in names]
