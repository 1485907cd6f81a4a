"""Validated settings, from layers of YAML and `key=value` text that remember where they stood."""

import re
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import reduce
from itertools import count
from operator import getitem
from pathlib import Path
from typing import Any, Self, TypeVar, get_args

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from pyrfn.errors import UserError, suggest
from pyrfn.files import read_text

MAX_YAML_BYTES = 2**20
MAX_YAML_VALUES = 100_000
MAX_YAML_DEPTH = 20
MAX_EXTENDS = 100
PLAIN_TAG = re.compile(r"tag:yaml\.org,2002:\w+")
SECTION_FAULTS = ("model_type", "dict_type")
PLAIN_WORDS = {
    **dict.fromkeys(SECTION_FAULTS, "must hold indented 'key: value' lines"),
    **dict.fromkeys(["list_type", "tuple_type"], "must be a list, such as [a, b]"),
    "missing": "is missing; add it",
}

Keys = tuple[str | int, ...]
Model = TypeVar("Model", bound=BaseModel)


class _Anchored(str):
    """The place of a value that an alias refers to."""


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
        values = deepcopy(self.values)
        while True:
            try:
                return model.model_validate(values)
            except ValidationError as error:
                faults = error.errors()
            if not [fault for fault in faults if self._mend(values, fault, model)]:
                break
        # A misspelt key also makes the right one missing; the misspelling is the news.
        fault = min(faults, key=lambda fault: fault["type"] != "extra_forbidden")
        raise UserError(f"{self.place(*fault['loc'])}: {_problem(fault, model, prefix)}")

    def _mend(self, values: Any, fault: Mapping[str, Any], model: type[BaseModel]) -> bool:
        """An empty section sets nothing, nor does a key that is there only to hold an anchor."""
        is_empty = fault["type"] in SECTION_FAULTS and fault["input"] is None
        is_spare = (
            fault["type"] == "extra_forbidden"
            and isinstance(self.places.get(fault["loc"]), _Anchored)
            and not get_close_matches(fault["loc"][-1], model.model_fields, cutoff=0.8)
        )
        if not (is_empty or is_spare):
            return False
        *path, last = fault["loc"]
        try:
            section = reduce(getitem, path, values)
            held = section[last]
        except (LookupError, TypeError):  # the location is not a path, as inside a union
            return False
        if is_spare:
            del section[last]
        elif held is None:
            section[last] = {}
        return is_spare or held is None


def read_config(path: Path) -> list[Layer]:
    """A configuration file, preceded by those that it extends."""
    layers, seen = [Layer.from_file(path)], {path.resolve()}
    while parent := layers[0].values.get("extends"):
        place = layers[0].place("extends")
        if not isinstance(parent, str):
            raise UserError(f"{place}: 'extends' takes one file; let that one extend the next")
        if not (path := path.parent / parent).is_file():
            raise UserError(f"{place}: no such file as {path}")
        if path.resolve() in seen:
            raise UserError(f"{place}: 'extends' goes round in a circle, back to {path}")
        if len(layers) > MAX_EXTENDS:
            raise UserError(f"{place}: past the limit of {MAX_EXTENDS} 'extends'; merge some files")
        seen.add(path.resolve())
        layers.insert(0, Layer.from_file(path))
    return [layer.without("extends") for layer in layers]


def _problem(fault: Mapping[str, Any], model: type[BaseModel], prefix: str) -> str:
    name, kind = (prefix + ".".join(map(str, fault["loc"]))).rstrip("."), fault["type"]
    if kind == "extra_forbidden":
        return f"unknown setting '{name}'; {_advice(model, fault['loc'], prefix)}"
    if fault["input"] is None:
        return f"'{name}' has no value; give one, or remove the line"
    problem = PLAIN_WORDS.get(kind, fault["msg"].removeprefix("Value error, "))
    got = f" (got '{fault['input']}')" if isinstance(fault["input"], str) else ""
    return f"{name}: {problem}{got}".removeprefix(": ")


def _merge(lower: dict[str, Any], upper: dict[str, Any]) -> dict[str, Any]:
    merged = dict(lower)
    for key, value in upper.items():
        both_sections = isinstance(value, dict | None) and isinstance(merged.get(key), dict)
        merged[key] = _merge(merged[key], value or {}) if both_sections else value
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

    first_seen: dict[yaml.Node, Keys] = {}
    visits = count()

    def convert(node: yaml.Node, keys: Keys, line: int, merges: int = 0) -> Any:
        places[keys] = place = f"{source}:{line + 1}"
        if (anchor := first_seen.setdefault(node, keys)) != keys:
            for holder in (anchor, anchor[:1]):
                places[holder] = _Anchored(places[holder])
        if len(keys) + merges > MAX_YAML_DEPTH or next(visits) > MAX_YAML_VALUES:
            raise UserError(f"{place}: nested too deeply, or holds too many values")
        if not PLAIN_TAG.fullmatch(node.tag):
            raise UserError(f"{place}: the tag '{node.tag}' is not allowed; write a plain value")
        if isinstance(node, yaml.SequenceNode):
            return [convert(v, (*keys, n), v.start_mark.line) for n, v in enumerate(node.value)]
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag.endswith(":null") else node.value
        mapping: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        # Merges first, so that the mapping's own keys win, and so do their lines.
        for key, value in sorted(node.value, key=lambda pair: pair[0].value != "<<"):
            name, line = str(key.value), key.start_mark.line
            if name == "<<":
                for base in value.value[::-1] if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(base, yaml.MappingNode):
                        raise UserError(f"{source}:{line + 1}: '<<' takes an alias of a section")
                    merged |= convert(base, keys, node.start_mark.line, merges + 1)
                continue
            if name in mapping:
                raise UserError(f"{source}:{line + 1}: '{name}' is given twice; keep one")
            mapping[name] = convert(value, (*keys, name), line)
        return merged | mapping

    try:
        root = yaml.compose(text, Loader=yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UserError(f"{source}:{line}: not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise UserError(f"{source}: not valid YAML: {str(error).splitlines()[0]}") from None
    return None if root is None else convert(root, (), root.start_mark.line)
