"""From configuration files and overrides to one run's complete, checked configuration."""

from collections.abc import Collection, Sequence

from pyrfn.errors import UserError, suggest
from pyrfn.methods.network import validate_options
from pyrfn.methods.registry import METHODS, create_methods
from pyrfn.nn.backbones import find_backbone
from pyrfn.plugins import is_import_path, short_name
from pyrfn.settings import Layer
from pyrfn.training.config import RunConfig


def stack(layers: Sequence[Layer], backbone: str) -> Layer:
    """Merge layers in order, each followed by its own `backbones:` section for this backbone."""
    merged = Layer()
    for layer in layers:
        merged = merged | layer.without("backbones") | layer.section("backbones").section(backbone)
    return merged


def resolve(layer: Layer, trusted: Collection[str] | None) -> RunConfig:
    """Validate, and spell out the settings of the backbone and of the methods in use.

    Args:
        trusted: the import paths that may be loaded; None allows any.
    """
    config = RunConfig.from_layer(layer)
    for path in config.import_paths():
        if trusted is not None and path not in trusted:
            raise UserError(
                f"a YAML file asks to import '{path}'; if you trust that code, pass "
                "--trust-code true, or name it with --backbone or --method"
            )
    methods = create_methods(config.method, layer.section("methods"))
    explicit = {
        "methods": {name: method.model_dump(mode="json") for name, method in methods.items()},
        "backbone_options": validate_options(config.backbone, layer.section("backbone_options")),
    }
    return config.model_copy(update=explicit)


def check_unused_sections(layers: Sequence[Layer], configs: Sequence[RunConfig]) -> None:
    """A misspelling is an error even in a section that none of these runs reads."""
    own = {short_name(path) for config in configs for path in config.import_paths()}
    for layer in layers:
        backbones = layer.section("backbones")
        for name in backbones.values:
            try:
                if not is_import_path(name):
                    find_backbone(name)
            except UserError as error:
                raise UserError(f"{backbones.place(name)}: {error}") from None
            RunConfig.from_layer(stack(layers, name))
        for part in [layer, *map(backbones.section, backbones.values)]:
            methods = part.section("methods")
            for name in methods.values.keys() - own:
                if name not in METHODS:
                    advice = suggest(name, [*METHODS, *own])
                    raise UserError(f"{methods.place(name)}: unknown method '{name}'; {advice}")
                methods.section(name).validate(METHODS[name], f"methods.{name}.")
