"""What a report is made from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from pydantic import Field

from pyrfn.settings import Settings

OUTSIDE_MARK = " †"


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
    utterance: str = ""
    domain: str = ""
    probability: float = 1.0  # of the predicted class
    unit: str = ""  # shared by utterances that are not independent


class Trial(Settings):
    """One candidate of --tune."""

    left_out: str | None  # the test domain of the runs that it chooses for
    number: int
    settings: str  # as --set takes them
    figure: float | None = None  # None if it diverged
    chosen: bool = False


class RunResult(NamedTuple):
    results: dict[str, Any]  # as in results.json
    outcomes: list[Outcome]  # of a classifier, in the order of the utterance ids
    losses: list[float]  # of each training epoch
    curves: dict[str, Any] | None = None  # of a verification run, as in curves.json
    validations: Sequence[float] = ()  # the metric after each epoch
    folds: Sequence["RunResult"] = ()  # that it pools, each trained without one domain
    easier_epochs: int = 0  # the first ones, whose smaller margin gave them a lower loss

    def trainings(self) -> Sequence["RunResult"]:
        return self.folds or [self]


@dataclass
class Row:
    label: str
    backbone: str
    baseline: int  # the index of the row that this one is compared with
    paper: PaperFigures | None = None
    num_speakers: int | None = None  # in training, where the table varies it
    runs: dict[int, RunResult] = field(default_factory=dict)  # by seed
    failures: list[str] = field(default_factory=list)
    folder: str = ""  # where its runs are
    test_set: str = "test"
    halved_from: str = ""  # the set that it is a half of, where the other was adapted on
    test_dir: Path | None = None  # where its clips can be heard
    runs_pipes: bool = False  # of that directory, which the user has named in this command
    trials: Sequence[Trial] = ()

    @property
    def results(self) -> list[dict[str, Any]]:
        """Of each of its trainings."""
        return [one.results for run in self.runs.values() for one in run.trainings()]

    @property
    def outside_data(self) -> list[str]:
        names = (name for one in self.results for name in one.get("outside_data", []))
        return list(dict.fromkeys(names))

    @property
    def marked_backbone(self) -> str:
        name = Path(self.backbone).name if self.backbone.startswith("/") else self.backbone
        return name + OUTSIDE_MARK * bool(self.outside_data)

    def mean_of(self, figure: str, key: str) -> float | None:
        """Of `results[figure][key]` over the seeds, if each has it."""
        values = [run.results.get(figure, {}).get(key) for run in self.runs.values()]
        return fmean(values) if values and None not in values else None


Plot = tuple[str, str, Callable[..., Any]]  # a heading, an explanation, and what draws it


class Measure(NamedTuple):
    """A task's words and sections in a report."""

    metric: str
    noun: str  # as inside a sentence
    heading: str
    companion: str  # the key in results.json of a second figure, given beside it
    companion_heading: str
    units: str  # what the interval of a difference is over, besides the seeds
    axis_top: float | None  # None fits the axis to the figures
    gallery: Plot | None = None  # drawn for each row
    overview: tuple[str, Plot] | None = None  # the end of its file's name, and a plot of all rows
    lower_is_better: bool = False
    baseline_shares: Sequence[str] = ()  # with its rows, besides the backbone and the data
    facts: Callable[[dict[str, Any]], dict[str, str]] = lambda results: {}  # for the notes
    csv_keys: Sequence[str] = ()  # of results.json
    csv_overalls: Sequence[str] = ()  # its further figures, each averaged over the seeds
    details: Callable[..., Any] | None = None  # adds the task's own sections to a document
    as_shown: Callable[..., Any] = lambda report: report  # may put a truer figure in the lead


@dataclass(frozen=True)
class Report:
    title: str
    columns: str
    corpus: str
    description: str
    command: str
    seeds: list[int]
    rows: list[Row]
    measure: Measure
    domain_is_speaker: bool = False
    checks: Sequence[str] = ()  # sentences on what was checked of the data
    in_turn: bool = False  # each domain's figure is from runs that left it out
    tuning: str = ""  # how the rows' settings were chosen
    suffix: str = ""  # of the names of the paper's figures that its page shows
