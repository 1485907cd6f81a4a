"""What a report is made from."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import Field

from pyrfn.settings import Settings


class PaperFigures(Settings):
    """A paper's own figures for a row, in percent."""

    overall: float | None = None
    std: float | None = None
    seen: float | None = None
    unseen: float | None = None
    domains: dict[str, float] = Field(default_factory=dict)


class Outcome(NamedTuple):
    recording: str
    label: str
    predicted: str


class RunResult(NamedTuple):
    results: dict[str, Any]  # as in results.json
    outcomes: list[Outcome]  # of a classifier, in the order of the utterance ids
    losses: list[float]  # of each training epoch
    curves: dict[str, Any] | None = None  # of a verification run, as in curves.json


@dataclass
class Row:
    label: str
    backbone: str
    baseline: int  # the index of the row that this one is compared with
    paper: PaperFigures | None = None
    num_speakers: int | None = None  # in training, where the table varies it
    runs: dict[int, RunResult] = field(default_factory=dict)  # by seed
    failures: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Report:
    title: str
    columns: str
    corpus: str
    description: str
    command: str
    seeds: list[int]
    rows: list[Row]
    domain_is_speaker: bool = False
    metric: str = "accuracy"
