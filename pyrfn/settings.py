"""Validated settings, from layers of YAML and `key=value` text that remember where they stood."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar, get_args

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from pyrfn.errors import UserError, suggest
from pyrfn.files import read_text

MAX_YAML_BYTES = 2**20
MAX_YAML_VALUES = 100_000
MAX_YAML_DEPTH = 20
MAX_EXTENDS = 10
PLAIN_TAG = re.compile(r"tag:yaml\.org,2002:\w+")

Keys = tuple[str | int, ...]
Model = TypeVar("Model", bound=BaseModel)


class Settings(BaseModel):
    """A section of a configuration. An unknown key is an error."""

    # Defaults are validated too, so that a default of 2 and a typed 2.0 have one fingerprint.
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True
    )


@dataclass(frozen=True)
class Layer:
    """Nested values, and the place (`file:line` or a flag) that each key came from.

    Scalars stay text until a `Settings` class gives them a type, so that a label such as `no` or
    `007` is not reinterpreted.
    """

    values: dict[str, Any] = field(default_factory=dict)
    places: dict[Keys, str] = field(default_factory=dict)

    @classmethod
    def from_file(cls, path: Path) -> Self:
        places: dict[Keys, str] = {(): str(path)}
        values = _parse_yaml(read_text(path, MAX_YAML_BYTES), str(path), places) or {}
        if not isinstance(values, dict):
            raise UserError(f"{path}: expected lines of the form 'key: value'")
        return cls(values, places)

    @classmethod
    def from_assignments(cls, text: str, place: str) -> "Layer":
        """Parse `a.b=1 c=[x, y]`."""
        layer = Layer()
        for assignment in filter(None, re.split(r"\s+(?=[\w.-]+=)", text.strip())):
            name, equals, written = assignment.partition("=")
            if not equals or not re.fullmatch(r"[\w.-]+", name):
                raise UserError(f"{place}: '{assignment}' is not of the form key=value")
            keys = tuple(name.split("."))
            value = _parse_yaml(written, f"{place} {name}", {})
            for key in reversed(keys):
                value = {key: value}
            layer |= Layer(value, {keys[: n + 1]: place for n in range(len(keys))})
        return layer

    def __or__(self, upper: "Layer") -> "Layer":
        return Layer(_merge(self.values, upper.values), self.places | upper.places)

    def place(self, *keys: str | int) -> str:
        while keys and keys not in self.places:
            keys = keys[:-1]
        return self.places.get(keys, "settings")

    def section(self, key: str) -> "Layer":
        values = self.values.get(key) or {}
        if not isinstance(values, dict):
            raise UserError(f"{self.place(key)}: '{key}' must hold 'key: value' lines")
        return Layer(values, {k[1:]: place for k, place in self.places.items() if k[:1] == (key,)})

    def without(self, *keys: str) -> "Layer":
        return Layer({k: value for k, value in self.values.items() if k not in keys}, self.places)

    def validate(self, model: type[Model], prefix: str = "") -> Model:
        try:
            return model.model_validate(self.values)
        except ValidationError as error:
            # A misspelt key also makes the right one missing; the misspelling is the news.
            fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        name = prefix + ".".join(map(str, fault["loc"]))
        if fault["type"] == "extra_forbidden":
            problem = f"unknown setting '{name}'; {_advice(model, fault['loc'], prefix)}"
        else:
            problem = f"{name.rstrip('.')}: {fault['msg'].removeprefix('Value error, ')}"
            if isinstance(fault["input"], str):
                problem += f" (got '{fault['input']}')"
        raise UserError(f"{self.place(*fault['loc'])}: {problem.removeprefix(': ')}")


def read_config(path: Path) -> list[Layer]:
    """A configuration file, preceded by those that it extends."""
    layers = [Layer.from_file(path)]
    while parent := layers[0].values.get("extends"):
        if len(layers) > MAX_EXTENDS:
            raise UserError(f"{layers[0].place('extends')}: 'extends' goes round in a circle")
        path = path.parent / str(parent)
        if not path.is_file():
            raise UserError(f"{layers[0].place('extends')}: no such file as {path}")
        layers.insert(0, Layer.from_file(path))
    return [layer.without("extends") for layer in layers]


def _merge(lower: dict[str, Any], upper: dict[str, Any]) -> dict[str, Any]:
    merged = dict(lower)
    for key, value in upper.items():
        both_sections = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = _merge(merged[key], value) if both_sections else value
    return merged


def _advice(model: type[BaseModel], location: Keys, prefix: str) -> str:
    *section, wrong = (key for key in location if isinstance(key, str))
    known = list(_all_keys(model))
    if elsewhere := [keys for keys in known if keys[-1] == wrong]:
        return f"did you mean '{prefix}{'.'.join(elsewhere[0])}'?"
    return suggest(wrong, [keys[-1] for keys in known if list(keys[:-1]) == section])


def _all_keys(model: type[BaseModel]) -> Iterator[tuple[str, ...]]:
    for name, info in model.model_fields.items():
        yield (name,)
        for kind in (info.annotation, *get_args(info.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from ((name, *keys) for keys in _all_keys(kind))


def _parse_yaml(text: str, source: str, places: dict[Keys, str]) -> Any:
    """Turn YAML into dictionaries, lists and strings, noting each key's line in `places`."""

    def convert(node: yaml.Node, keys: Keys, line: int) -> Any:
        places[keys] = place = f"{source}:{line + 1}"
        if len(keys) > MAX_YAML_DEPTH or len(places) > MAX_YAML_VALUES:
            raise UserError(f"{place}: nested too deeply, or holds too many values")
        if not PLAIN_TAG.fullmatch(node.tag):
            raise UserError(f"{place}: the tag '{node.tag}' is not allowed; write a plain value")
        if isinstance(node, yaml.SequenceNode):
            return [convert(v, (*keys, n), v.start_mark.line) for n, v in enumerate(node.value)]
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag.endswith(":null") else node.value
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            name, line = str(key.value), key.start_mark.line
            if name in mapping:
                raise UserError(f"{source}:{line + 1}: '{name}' is given twice; keep one")
            mapping[name] = convert(value, (*keys, name), line)
        return mapping

    try:
        root = yaml.compose(text, Loader=yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UserError(f"{source}:{line}: not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise UserError(f"{source}: not valid YAML: {str(error).splitlines()[0]}") from None
    return None if root is None else convert(root, (), root.start_mark.line)
