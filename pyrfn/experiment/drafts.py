"""A table's rows on their way into a plan, and the data that each is trained and validated on."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from pyrfn.config import DataConfig, RunConfig
from pyrfn.corpora.common import CorpusInfo
from pyrfn.errors import UserError
from pyrfn.experiment.options import Options
from pyrfn.experiment.splits import with_validation
from pyrfn.experiment.unseen import in_turn
from pyrfn.report.data import Trial
from pyrfn.settings import Layer
from pyrfn.steps.settings import Config


@dataclass(frozen=True)
class Draft:
    label: str
    config: Config
    tags: list[str]  # they end the name of its folder
    line: int  # of the table
    typed: Layer  # the settings that the row or the command fixes
    left_out: str | None = None
    trials: list[Trial] = field(default_factory=list)
    adapt_on: str = ""  # the data directory that --adapt reads

    @property
    def network(self) -> RunConfig:
        assert isinstance(self.config, RunConfig)
        return self.config

    def with_data(self, **settings: Any) -> Self:
        data = self.network.data.model_copy(update=settings)
        return replace(self, config=self.network.model_copy(update={"data": data}))


def each_domain_left_out(
    options: Options, drafts: Sequence[Draft], corpus_dir: Path
) -> list[Draft]:
    """A row for each domain, where domains are left out in turn."""
    rows, known = [], dict[str, list[str]]()
    for draft in drafts:
        if (key := draft.network.data.model_dump_json()) not in known:
            known[key] = in_turn(options, draft.network.data, corpus_dir)
        folds = [
            replace(
                draft.with_data(held_out_domains=[name]),
                tags=[*draft.tags, f"without_{name}"],
                left_out=name,
            )
            for name in known[key]
        ]
        rows += folds or [draft]
    if len({one.left_out is None for one in rows}) > 1:
        raise UserError("only some rows choose their domains; give --unseen-domains for all")
    return rows


def validated(options: Options, drafts: Sequence[Draft], corpus_dir: Path) -> list[Draft]:
    """If one row needs validation data, all hold it out, so that they train on the same."""
    from pyrfn.training.validation import reason_to_validate  # imports torch

    reasons = [reason_to_validate(one.network) for one in drafts]
    reason = "--tune" if options.tune and options.tune_by == "validation" else None
    reason = reason or next(filter(None, reasons), None)
    if not CorpusInfo.read(corpus_dir):
        return list(drafts)
    rows, known = [], dict[str, DataConfig]()
    for draft in drafts:
        if reason or draft.network.data.validation:
            if (key := draft.network.data.model_dump_json()) not in known:
                known[key] = with_validation(draft.network, corpus_dir)
            draft = draft.with_data(**dict(known[key]))
        rows.append(draft)
    if reason and not options.trials and not all(one.network.data.validation for one in drafts):
        print(f"{reason} needs validation data, so every run holds it out", file=sys.stderr)
    return rows
