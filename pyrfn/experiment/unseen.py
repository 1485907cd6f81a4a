"""`--unseen-domains`: keeping some domains out of training, or each of them in turn."""

import sys
from pathlib import Path

from pyrfn.config import DataConfig
from pyrfn.corpora.base import EACH
from pyrfn.corpora.common import ENROLMENT_DOMAIN, CorpusInfo, prepared_options
from pyrfn.corpora.registry import corpora_of
from pyrfn.data.datadir import DataDir, domains_of, is_dummy
from pyrfn.errors import UserError, suggest
from pyrfn.experiment.options import Options, words
from pyrfn.settings import Layer
from pyrfn.steps.corpus.preparation import UNSEEN
from pyrfn.steps.settings import option


def held_out(options: Options, corpus_dir: Path) -> Layer:
    """The setting that named domains stand for, unless stage 1 has split the corpus by them."""
    typed = options.unseen_domains
    if typed in ("", EACH) or prepared_options(corpus_dir).get(UNSEEN) == typed:
        return Layer()
    if CorpusInfo.read(corpus_dir):
        present = sorted(_domains(corpus_dir / "train") | _domains(corpus_dir / "test"))
        if absent := [name for name in words(typed) if name not in present]:
            advice = suggest(absent[0], [*present, EACH])
            raise UserError(f"--unseen-domains: no domain is '{absent[0]}'; {advice}")
    return option("--unseen-domains", "data.held_out_domains", words(typed))


def in_turn(options: Options, data: DataConfig, corpus_dir: Path) -> list[str]:
    """The domains to leave out in turn: none, unless that is typed or is the corpus's protocol."""
    corpus = next((c for c in corpora_of(options.recipe) if c.name == options.corpus), None)
    declared = corpus.left_out_in_turn if corpus else ()
    chosen = options.unseen_domains or data.held_out_domains or data.train_domains or options.figure
    if options.unseen_domains != EACH and (chosen or not declared):
        return []
    if options.figure or options.choose_lambda:
        other = "--figure" if options.figure else "--choose-lambda"
        raise UserError(
            f"{other} cannot leave each domain out in turn; name some in --unseen-domains"
            + ", or use --tune" * options.choose_lambda
        )
    if not CorpusInfo.read(corpus_dir):
        if options.dry_run and not declared:
            print(
                "Each domain will need runs like these, once stage 1 has found it", file=sys.stderr
            )
        return list(declared)
    trained = set(data.train_domains or _domains(corpus_dir / data.train))
    names = sorted(trained & _domains(corpus_dir / data.test))
    if not names:
        raise UserError(f"--unseen-domains each: every domain of {data.test} is unseen already")
    if len(trained) < 2:
        raise UserError("--unseen-domains each: needs two training domains in utt2domain")
    return names


def _domains(path: Path) -> set[str]:
    found = set(domains_of(DataDir(path)).values()) - {ENROLMENT_DOMAIN}
    return {name for name in found if not is_dummy(name)}
