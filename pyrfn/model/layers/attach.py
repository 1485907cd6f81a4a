"""Putting RFN into any torch module, by hooks, so that its state dict stays as it was."""

from collections.abc import Sequence
from typing import Any, Literal, TypeVar

from torch import Tensor, nn

from pyrfn.errors import UserError, some_of
from pyrfn.model.layers.rfn import RFN

Layout = Literal["ft", "tf"]
Module = TypeVar("Module", bound=nn.Module)

MARK = "_rfn_places"


def add_rfn(
    model: Module,
    after: str | Sequence[str] = (),
    *,
    at_input: bool = True,
    relaxation: float = 0.5,
    eps: float = 1e-5,
    layout: Layout = "ft",
    input_layout: Layout | None = None,
) -> Module:
    """Normalise the model's first argument, and the outputs of some of its modules, in place.

    Args:
        after: names as `model.named_modules()` gives them.
        layout: the order of the last two axes, frequency and time. A channel axis is optional.
        input_layout: the input's, if the model transposes it.
    """
    names, modules = [after] if isinstance(after, str) else list(after), dict(model.named_modules())
    layouts = [layout, input_layout or layout]
    if not {"ft", "tf"}.issuperset(layouts):
        raise UserError(f"a layout is 'ft' (frequency × time) or 'tf', not one of {layouts}")
    for name in names:
        if not name or name not in modules:
            parent = name.rpartition(".")[0] if name.rpartition(".")[0] in modules else ""
            choices = [key for key in modules if key and key.rpartition(".")[0] == parent]
            raise UserError(
                f"the model has no module '{name}'; the choices are: {some_of(choices, 40)}"
            )
    places = [*getattr(model, MARK, []), *names, *[""] * at_input]
    if twice := [place or "the input" for place in places if places.count(place) > 1]:
        raise UserError(f"RFN would be added twice at {twice[0]}; name each place once")

    layer = RFN(relaxation, eps)
    for name in names:
        modules[name].register_forward_hook(_Hook(layer, layouts[0], f"after {name}").after)
    if at_input:
        hook = _Hook(layer, layouts[1], "at the input")
        model.register_forward_pre_hook(hook.before, with_kwargs=True)
    setattr(model, MARK, places)
    return model


class _Hook:
    """A class rather than a closure, so that the model can still be copied and pickled."""

    def __init__(self, layer: RFN, layout: Layout, place: str) -> None:
        self.layer, self.layout, self.place = layer, layout, place

    def before(self, _: nn.Module, args: tuple, kwargs: dict[str, Any]) -> tuple[tuple, dict]:
        if not args:
            raise UserError("RFN at the input: pass the features as the first positional argument")
        return (self._normalise(args[0]), *args[1:]), kwargs

    def after(self, _: nn.Module, args: tuple, output: Any) -> Tensor:
        return self._normalise(output)

    def _normalise(self, x: Any) -> Tensor:
        if not isinstance(x, Tensor) or x.dim() not in (3, 4):
            found = f"the shape {tuple(x.shape)}" if isinstance(x, Tensor) else type(x).__name__
            raise UserError(
                f"RFN {self.place} needs a tensor of batch, maybe channels, frequency and time, "
                f"not {found}; choose another place, or pass at_input=False"
            )
        maps = x.unsqueeze(1) if x.dim() == 3 else x
        y = self.layer(maps) if self.layout == "ft" else self.layer(maps.mT).mT.contiguous()
        return y.squeeze(1) if x.dim() == 3 else y
