"""Names of what comes from outside: a class as `package.module:Name`, or a pretrained model."""

import re
from importlib import import_module
from typing import TypeVar

from pyrfn.errors import UserError

Base = TypeVar("Base")

PRETRAINED = {
    "whisper_tiny": "openai/whisper-tiny",
    "whisper_base": "openai/whisper-base",
    # facebook/wav2vec2-base is published as a pickle, which is never loaded here.
    "wav2vec2_base": "facebook/wav2vec2-base-960h",
}
ANY_PRETRAINED = "pretrained"  # as a section of `backbones`, and in a file's name
BC_RESNET = re.compile(r"bcresnet(?P<width>\d+(\.\d+)?)")


def is_pretrained(name: str) -> bool:
    """One of ours, a Hugging Face name or a folder."""
    return name in PRETRAINED or ("/" in name and not is_import_path(name))


def is_import_path(name: str) -> bool:
    return ":" in name and not name.startswith("/")


def family(backbone: str) -> str:
    """The name that all encoders share, or all BC-ResNets. Any other backbone keeps its own."""
    if is_pretrained(backbone):
        return ANY_PRETRAINED
    return "bcresnet" if BC_RESNET.fullmatch(backbone) else backbone


def short_name(name: str) -> str:
    """What stands for a backbone or method in settings and folder names."""
    return name.rstrip("/").rpartition("/")[2].rpartition(":")[2]


def load_object(path: str) -> object:
    """None if the module has no such name."""
    module_name, _, name = path.partition(":")
    if not all(part.isidentifier() for part in [*module_name.split("."), name]):
        raise UserError(f"'{path}' is not of the form package.module:Name")
    try:
        return getattr(import_module(module_name), name, None)
    except ImportError as error:
        raise UserError(f"cannot import '{path}': {error}; is its folder on PYTHONPATH?") from None


def load_class(path: str, base: type[Base]) -> type[Base]:
    if not (isinstance(found := load_object(path), type) and issubclass(found, base)):
        raise UserError(f"'{path}' must name a subclass of pyrfn.{base.__name__}")
    return found
