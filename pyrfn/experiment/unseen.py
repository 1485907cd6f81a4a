"""`--unseen-domains` with names: the setting that keeps them out of training."""

from pyrfn.corpora.base import EACH
from pyrfn.corpora.common import ENROLMENT_DOMAIN, CorpusInfo, prepared_options
from pyrfn.data.datadir import DataDir, domains_of, is_dummy
from pyrfn.data.parts import CorpusDirs
from pyrfn.errors import UserError, suggest
from pyrfn.experiment.options import Options, words
from pyrfn.settings import Layer
from pyrfn.steps.corpus.preparation import UNSEEN
from pyrfn.steps.settings import option


def held_out(options: Options, data: CorpusDirs) -> Layer:
    """None is needed where stage 1 has split the corpus by them."""
    typed = options.unseen_domains
    if typed in ("", EACH) or prepared_options(data.path).get(UNSEEN) == typed:
        return Layer()
    if CorpusInfo.read(data.path):
        present = sorted(real_domains(data["train"]) | real_domains(data["test"]))
        if absent := [name for name in words(typed) if name not in present]:
            advice = suggest(absent[0], [*present, EACH])
            raise UserError(f"--unseen-domains: no domain is '{absent[0]}'; {advice}")
    return option("--unseen-domains", "data.held_out_domains", words(typed))


def real_domains(data: DataDir) -> set[str]:
    found = set(domains_of(data).values()) - {ENROLMENT_DOMAIN}
    return {name for name in found if not is_dummy(name)}
