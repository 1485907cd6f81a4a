"""What a corpus is: where to get it, how large it is, and how it becomes data directories."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, NamedTuple

from pyrfn.errors import UserError

RECIPES = ("asc", "kws", "sv", "rnorm")
EACH = "each"  # as --unseen-domains
MB, GB = 10**6, 10**9


class SetSize(NamedTuple):
    utterances: int
    seconds: float  # of all of them together


@dataclass(frozen=True)
class Size:
    """The whole corpus with its default options, roughly, for estimates before it is downloaded."""

    download_bytes: int
    unpacked_bytes: int
    sets: Mapping[str, SetSize]  # by data directory
    training_speakers: int | None = None
    trials: int | None = None


@dataclass(frozen=True)
class Request:
    """The recipe that asks for a corpus, and the options given: `--ir-dir` is `ir_dir`."""

    recipe: str
    options: Mapping[str, str] = field(default_factory=dict)

    def text(self, option: str) -> str:
        return self.options.get(option, "")

    def path(self, option: str) -> Path | None:
        return Path(self.text(option)) if self.text(option) else None


class Corpus:
    """Subclass this, and list it in `registry.py` or name it as `--corpus package.module:Name`."""

    name: ClassVar[str]  # of data/<name>/ and conf/<name>.yaml; by default, from the class's name
    key: ClassVar[str]  # of downloads/<key>/; it tells apart two recipes' corpora of one name
    script: ClassVar[str]  # local/<script>.sh runs its stages 0 and 1
    aliases: ClassVar[tuple[str, ...]] = ()
    recipes: ClassVar[tuple[str, ...]] = ("asc", "kws", "sv")
    options: ClassVar[tuple[str, ...]] = ("ir_dir",)  # those that `prepare` reads
    notice: ClassVar[str] = ""  # the size and licence, printed before `get`
    size: ClassVar[Size | None] = None
    # A published corpus has settings of its own, so none are derived from it. Its split is not the
    # user's to mend, so a leak is stated in the report; in any other corpus, a leak is an error.
    published: ClassVar[bool] = False
    # The domains of the whole corpus, if its protocol is to leave each of them out in turn.
    left_out_in_turn: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        # None is inherited, or a subclass would write over its parent's folders.
        cls.name = vars(cls).get("name", cls.__name__.lower())
        cls.key = vars(cls).get("key", cls.name.replace("_", "-"))
        is_ours = cls.__module__.startswith("pyrfn.")
        cls.script = vars(cls).get("script", cls.key.replace("-", "_")) if is_ours else "own"
        cls.aliases = vars(cls).get("aliases", ())

    def get(self, folder: Path, mirror: str) -> None:
        """Download or make the corpus. `mirror`, unless empty, is a URL that has the archives."""
        raise UserError(f"--corpus {self.name} needs --corpus-dir, which holds your recordings")

    def prepare(self, source: Path, data: Path, request: Request) -> None:
        """Write the data directories `data/train` and `data/test` from the files in `source`."""
        raise UserError(f"{type(self).__name__} must define prepare(source, data, request)")
