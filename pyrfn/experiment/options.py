"""The options of a `run.sh`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, TypeAdapter, ValidationError

from pyrfn.errors import UserError

MAX_TRIALS = 1000


@dataclass(frozen=True)
class Options:
    """Empty ones were not given."""

    conf_dir: Path
    work_dir: Path
    corpus: str
    backbone: str = ""
    method: str = ""
    seeds: str = ""
    epochs: str = ""
    table: str = ""
    config: str = ""
    set: str = ""
    num_speakers: str = ""
    ngpu: int = 0
    trust_code: bool = False
    command: str = ""
    init_from: str = ""
    figure: str = ""
    figure_stage: NonNegativeInt = 1
    lambdas: str = ""
    choose_lambda: bool = False
    unseen_domains: str = ""
    tune: Annotated[int, Field(ge=0, le=MAX_TRIALS)] = 0
    tune_by: Literal["validation", "domains"] = "validation"
    trials: bool = False  # the plan is of --tune's trials, not of the runs that they choose
    adapt: str = ""
    sv_run: str = ""
    recipe: str = ""  # asc, kws, sv or rnorm
    dry_run: bool = False
    nj: int = 1
    local: bool = True  # the jobs run on this machine
    download: bool = False  # the corpus is still to be got
    teacher: str = ""
    allow_heard: bool = False
    defaults: str = ""  # as --set, for what no file and no option says
    typed_in: Path = Path()  # the folder that the paths in --backbone and --teacher start from
    may_install: bool = False  # the caller installs a missing extra, and asks again


def parse_options(arguments: Sequence[str]) -> Options:
    """`CONF_DIR WORK_DIR CORPUS`, with `--name value` pairs anywhere among them."""
    given, positions = {}, iter(["conf_dir", "work_dir", "corpus"])
    for word in (rest := iter(arguments)):
        if word.startswith("--"):
            given[word[2:].replace("-", "_")] = next(rest)
        else:
            given[next(positions)] = word
    try:
        return TypeAdapter(Options).validate_python(given)
    except ValidationError as error:
        fault = error.errors()[0]
        raise UserError(f"--{str(fault['loc'][0]).replace('_', '-')}: {fault['msg']}") from None


def words(text: str) -> list[str]:
    return list(dict.fromkeys(text.replace(",", " ").split()))
