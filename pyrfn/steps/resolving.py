"""From stacked layers to one run's complete configuration, and the checks on them."""

from collections.abc import Collection, Sequence

from pyrfn.config import RunConfig
from pyrfn.data.config import FeatureConfig
from pyrfn.errors import UserError, suggest
from pyrfn.migrations import with_stored_parts
from pyrfn.plugins import ANY_PRETRAINED, is_import_path, is_pretrained, short_name
from pyrfn.settings import Layer


def section_names(backbone: str) -> list[str]:
    return [ANY_PRETRAINED, backbone] if is_pretrained(backbone) else [backbone]


def stack(layers: Sequence[Layer], backbone: str) -> Layer:
    """Merge layers in order, each followed by its own `backbones:` section for this backbone."""
    merged = Layer()
    for layer in layers:
        if {"format_version", "seed", "runtime"} <= layer.values.keys():  # a run's own config.yaml
            layer = with_stored_parts(layer)
        merged |= layer.without("backbones")
        for name in section_names(backbone):
            merged |= layer.section("backbones").section(name)
    return merged


def resolve(layer: Layer, trusted: Collection[str] | None) -> RunConfig:
    """Validate, and spell out the settings of the backbone and of the methods in use.

    Args:
        trusted: the import paths that may be loaded; None allows any.
    """
    from pyrfn.model.methods.network import (  # the GMM needs no torch
        feature_settings,
        validate_options,
    )
    from pyrfn.model.methods.registry import create_methods
    from pyrfn.training.transfer import classes_to_import

    config = RunConfig.from_layer(layer)
    for path in classes_to_import(config):
        if trusted is not None and path not in trusted:
            asker = "a YAML file" if path in config.import_paths() else "a teacher"
            raise UserError(
                f"{asker} asks to import '{path}'; if you trust that code, pass "
                "--trust-code true, or name it with --backbone or --method"
            )
    methods = create_methods(config.method, layer.section("methods"))
    setters = [name for name, method in methods.items() if method.overrides("finish")]
    if setters and (config.train.keep != "last" or config.fine_tune.epochs):
        other = "fine_tune" if config.fine_tune.epochs else f"train.keep={config.train.keep}"
        raise UserError(f"{setters[0]} and {other} both choose the final weights; drop one")
    readers = [name for name, method in methods.items() if method.reads_domains()]
    if readers and config.distillation.unlabelled:
        raise UserError(f"{readers[0]} needs each example's domain, which unlabelled audio lacks")
    options = validate_options(config.backbone, layer.section("backbone_options"))
    needed = Layer(feature_settings(config.backbone, options), {(): config.backbone})
    explicit = {
        "features": (layer.section("features") | needed).validate(FeatureConfig, "features."),
        "methods": {name: method.model_dump(mode="json") for name, method in methods.items()},
        "backbone_options": options,
    }
    return config.model_copy(update=explicit)


def check_unused_sections(layers: Sequence[Layer], configs: Sequence[RunConfig]) -> None:
    """A misspelling is an error even in a section that none of these runs reads."""
    from pyrfn.model.backbones import find_backbone
    from pyrfn.model.methods.registry import METHODS

    own = {short_name(path) for config in configs for path in config.import_paths()}
    task = Layer({"task": configs[0].task})  # which a table's layers do not name
    for layer in layers:
        backbones = layer.section("backbones")
        for name in backbones.values:
            try:
                if not (is_import_path(name) or is_pretrained(name) or name == ANY_PRETRAINED):
                    find_backbone(name)
            except UserError as error:
                raise UserError(f"{backbones.place(name)}: {error}") from None
            RunConfig.from_layer(stack([task, *layers], name))
        for part in [layer, *map(backbones.section, backbones.values)]:
            methods = part.section("methods")
            for name in methods.values.keys() - own:
                if name not in METHODS:
                    advice = suggest(name, [*METHODS, *own])
                    raise UserError(f"{methods.place(name)}: unknown method '{name}'; {advice}")
                methods.section(name).validate(METHODS[name], f"methods.{name}.")


def check_methods_in_use(typed: Layer, configs: Sequence[RunConfig]) -> None:
    for name in typed.section("methods").values:
        if all(name not in config.methods for config in configs):
            raise UserError(f"--set: methods.{name} would change nothing, as no run uses {name}")
    if keys := typed.section("features").values:
        from pyrfn.model.methods.network import feature_settings

        needed = [feature_settings(one.backbone, one.backbone_options) for one in configs]
        if fixed := [key for key in keys if all(key in own for own in needed)]:
            raise UserError(
                f"--set: features.{fixed[0]} is fixed by {configs[0].backbone}; drop it"
            )
