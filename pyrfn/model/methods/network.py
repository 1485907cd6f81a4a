"""A backbone with methods attached."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import torch
from pydantic import create_model

from pyrfn.data.config import FeatureConfig
from pyrfn.errors import UserError
from pyrfn.model.backbones import find_backbone
from pyrfn.model.backbones.base import Backbone, InputNorm, InputShape, MeanSubtraction
from pyrfn.model.closed import CLOSED, Closed, Function
from pyrfn.model.methods.base import Layout, Method, Site
from pyrfn.model.methods.registry import create_methods
from pyrfn.model.pretrained import Encoder, architecture_of, build_encoder, pinned
from pyrfn.plugins import is_import_path, is_pretrained, load_object
from pyrfn.settings import Layer, Settings

SCENE_SHAPE = InputShape(256, 334)

Sites = Literal["all", "input"]


def build_backbone(
    name: str,
    num_outputs: int,
    method: str = "vanilla",
    input_shape: Sequence[int] | None = None,
    *,
    sites: Sites = "all",
    num_domains: int = 2,
    method_settings: Mapping[str, Mapping[str, Any]] | None = None,
    backbone_options: Mapping[str, Any] | None = None,
) -> Backbone:
    """A network from features, (batch, 1, bins, frames), to `num_outputs` values.

    Only a method's layers come with it. What it does to waveforms or the loss needs the recipes'
    training loop.

    Args:
        name: such as `bcresnet1`, `whisper_tiny` or `package.module:Name`. A pretrained encoder
            comes with its weights.
        method: such as `rfn` or `rfn+freq_mixstyle`.
        input_shape: (bins, frames). By default, the size that the backbone was published for.
        sites: where layers may go: at the input and after each stage, or at the input alone.
        num_domains: the number of training domains, for methods that model them.
        method_settings: by method, such as `{"rfn": {"relaxation": 0.3}}`.
        backbone_options: such as `{"dropout": 0.2}`.
    """
    options = validate_options(name, Layer(dict(backbone_options or {})))
    if input_shape is None and (needed := feature_settings(name, options)):
        features = FeatureConfig(**needed)
        input_shape = features.num_bins, features.frames(features.sample_rate)
    if input_shape is None:
        published = inspect.signature(constructor_of(name)).parameters["input_shape"].default
        input_shape = published if isinstance(published, InputShape) else SCENE_SHAPE
    settings = Layer({key: dict(values) for key, values in (method_settings or {}).items()})
    methods = create_methods(method, settings)
    if unused := settings.values.keys() - methods.keys():
        raise UserError(f"method_settings has '{unused.pop()}', which is not part of '{method}'")
    shape = InputShape(*input_shape[-2:])
    backbone = assemble(name, options, methods, num_outputs, shape, sites, num_domains)
    if isinstance(backbone, Encoder):
        backbone.load_pretrained()
    return backbone


def constructor_of(name: str) -> Callable[..., Backbone]:
    if is_pretrained(name):
        return partial(build_encoder, name)
    if is_import_path(name) and callable(own := load_object(name)) and not isinstance(own, type):
        return partial(Function, own)
    return CLOSED.get(name) or find_backbone(name)


def feature_settings(name: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Those that a backbone needs, whatever the recipe says."""
    if is_pretrained(name):
        return architecture_of(name, options["architecture"]).feature_settings
    return dict(getattr(constructor_of(name), "feature_settings", {}))


def validate_options(name: str, options: Layer) -> dict[str, Any]:
    """A backbone's options are its constructor's keyword-only arguments. Defaults are filled in."""
    fields: dict[str, Any] = {
        key: (
            Any if parameter.annotation is parameter.empty else parameter.annotation,
            ... if parameter.default is parameter.empty else parameter.default,
        )
        for key, parameter in inspect.signature(
            constructor_of(name), eval_str=True
        ).parameters.items()
        if parameter.kind is parameter.KEYWORD_ONLY
    }
    model = create_model("Options", __base__=Settings, **fields)
    checked = options.validate(model, "backbone_options.").model_dump(mode="json")
    return pinned(name, checked) if is_pretrained(name) else checked


def assemble(
    name: str,
    options: Mapping[str, Any],
    methods: Mapping[str, Method],
    num_outputs: int,
    shape: InputShape,
    sites: Sites,
    num_domains: int,
    *,
    input_norm: InputNorm | None = None,
    outputs_are_logits: bool = True,
) -> Backbone:
    """`input_norm` is by default the backbone's own."""

    def new_backbone(outputs: int) -> Backbone:
        return constructor_of(name)(num_outputs=outputs, input_shape=shape, **options)

    if sites not in ("all", "input"):
        raise UserError(f"sites must be 'all' or 'input', not '{sites}'")
    try:
        backbone = new_backbone(num_outputs)
        if isinstance(backbone, Closed):
            if others := methods.keys() - {"vanilla"}:
                raise UserError(f"{name} is a closed model, so {min(others)} has no place in it")
            backbone.site(0).extend([MeanSubtraction()] * (input_norm == "mean"))
            return backbone
        layout = _measure(backbone, shape, sites, num_outputs, num_domains, new_backbone)
    except UserError:
        raise
    except (RuntimeError, ValueError) as error:
        size = f"{shape.bins} bins × {shape.frames} frames"
        raise UserError(f"{name} cannot be built for {size} with {options}: {error}") from None
    layout = replace(layout, outputs_are_logits=outputs_are_logits, input_shape=shape)
    # After mean subtraction, RFN would find no mean spectrum left to keep a share of.
    replaced = any(method.replaces_input_norm() for method in methods.values())
    if isinstance(backbone, Encoder):
        if input_norm == "mean":
            raise UserError(f"{name} was trained without mean subtraction; set input_norm=null")
        backbone.architecture.prepare_input(backbone, replaced)
    elif (input_norm or backbone.input_norm) == "mean" and not replaced:
        backbone.site(0).append(MeanSubtraction())
    for key, method in methods.items():
        with refusal_by(key, name):
            method.attach(backbone, layout)
            _try_without_frequency(backbone, layout)
    return backbone


def _try_without_frequency(backbone: Backbone, layout: Layout) -> None:
    """A user's layer may assume a spectrogram, and should fail now rather than in training."""
    if not any(len(backbone.site(site.stage)) for site in layout.sites if not site.bins):
        return
    try:
        with torch.no_grad():
            backbone.eval()(torch.zeros(1, 1, *layout.input_shape))
    except (IndexError, RuntimeError, ValueError) as error:
        raise UserError(
            f"its layer fails at a site with no frequency axis ({error}); give the method "
            "needs_frequency = True, or set sites=input"
        ) from None
    backbone.train()


@contextmanager
def refusal_by(method: str, subject: str) -> Iterator[None]:
    """Add to a method's reason for refusing what it is that was refused."""
    try:
        yield
    except UserError as reason:
        raise UserError(f"cannot use {method} with {subject}: {reason}") from None


def _measure(
    backbone: Backbone,
    shape: InputShape,
    sites: Sites,
    num_outputs: int,
    num_domains: int,
    new_backbone: Callable[[int], Backbone],
) -> Layout:
    """Find the sizes by running the network once, so that no backbone has to declare them."""
    if backbone.min_frames is None:
        backbone.min_frames = shape.frames
    if shape.frames < backbone.min_frames:
        raise ValueError(f"it needs at least {backbone.min_frames} frames")
    with torch.no_grad():
        maps = list(backbone.eval().site_outputs(torch.zeros(1, 1, *shape)))
        embedding_size = backbone.pool(backbone.gather_sites(maps)).shape[1]
    backbone.train()
    # A map that a network has pooled down to one bin still counts; the waveform's does not.
    bins = [x.shape[2] if x.dim() == 4 and max(x.shape[2], shape.bins) > 1 else 0 for x in maps]
    found = [Site(k, x.shape[1], bins[k], k == len(maps) - 1) for k, x in enumerate(maps)]
    allowed = found if sites == "all" else found[:1]
    return Layout(allowed, embedding_size, num_outputs, num_domains, new_backbone)
