"""Those options of a `run.sh` that choose its runs. `utils/options.txt` declares them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, ValidationError, model_validator

from pyrfn.errors import UserError
from pyrfn.settings import Settings

MAX_TRIALS = 1000
NEEDS = {"tune_by": "tune", "images": "figure", "lambdas": "figure"}  # an option, and its companion


class Options(Settings):
    """Empty ones were not given."""

    conf_dir: Path
    work_dir: Path
    corpus: str
    stage: int = 0
    stop_stage: int = 100
    backbone: str = ""
    method: str = ""
    seeds: str = ""
    epochs: str = ""
    table: str = ""
    config: str = ""
    set: str = ""
    num_speakers: str = ""
    unseen_domains: str = ""
    init_from: str = ""
    teacher: str = ""
    adapt: str = ""
    tune: Annotated[int, Field(ge=1, le=MAX_TRIALS)] | None = None
    tune_by: Literal["validation", "domains"] | None = None
    figure: str = ""
    figure_stage: NonNegativeInt = 1
    lambdas: str = ""
    images: Path | None = None
    sv_run: Path | None = None
    nj: int = 1
    ngpu: int = 0
    force: bool = False
    allow_heard: bool = False
    trust_code: bool = False
    dry_run: bool = False

    # What run.sh says of itself.
    recipe: str = ""  # asc, kws, sv or rnorm
    command: str = ""  # as it was typed
    typed_in: Path = Path()  # the folder that the paths in --backbone and --teacher start from
    defaults: str = ""  # as --set, for what no file and no option says
    encoder: str = ""  # a pretrained backbone that gets a row beside the usual ones
    local: bool = True  # the jobs run on this machine
    download: bool = False  # the corpus is still to be got

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        for name, other in NEEDS.items():
            if getattr(self, name) and not getattr(self, other):
                raise ValueError(f"{_flag(name)} is for {_flag(other)}")
        for name in ("table", "adapt", "tune"):
            if self.figure and getattr(self, name):
                raise ValueError(f"--figure and {_flag(name)} each choose the runs; give one")
        if self.lambdas and self.figure != "3":
            raise ValueError("--lambdas is for --figure 3")
        if self.images and self.figure != "1":
            raise ValueError("--images is for --figure 1")
        return self

    @classmethod
    def parse(cls, given: Mapping[str, object]) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            fault = error.errors()[0]
            place = "".join(f"{_flag(str(name))}: " for name in fault["loc"][:1])
            raise UserError(place + fault["msg"].removeprefix("Value error, ")) from None

    @property
    def corpus_dir(self) -> Path:
        return self.work_dir / "data" / self.corpus

    @property
    def exp_dir(self) -> Path:
        return self.work_dir / "exp" / self.corpus


def words(text: str) -> list[str]:
    return list(dict.fromkeys(text.replace(",", " ").split()))


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
