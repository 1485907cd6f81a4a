"""A user's own backbone or method, named as `package.module:Name`."""

from importlib import import_module
from typing import TypeVar

from pyrfn.errors import UserError

Base = TypeVar("Base")


def is_import_path(name: str) -> bool:
    return ":" in name


def short_name(name: str) -> str:
    """What stands for a backbone or method in settings and folder names."""
    return name.rpartition(":")[2]


def load_class(path: str, base: type[Base]) -> type[Base]:
    module_name, _, class_name = path.partition(":")
    if not all(part.isidentifier() for part in [*module_name.split("."), class_name]):
        raise UserError(f"'{path}' is not of the form package.module:Name")
    try:
        found = getattr(import_module(module_name), class_name, None)
    except ImportError as error:
        raise UserError(f"cannot import '{path}': {error}; is its folder on PYTHONPATH?") from None
    if not (isinstance(found, type) and issubclass(found, base)):
        raise UserError(f"'{path}' must name a subclass of pyrfn.{base.__name__}")
    return found
