"""`--tune-by domains`: folds of the training domains, each left out in turn."""

from collections.abc import Mapping
from typing import NamedTuple

from pyrfn.config import RunConfig
from pyrfn.data.datadir import DataDir, domains_of, in_domains, is_dummy
from pyrfn.data.parts import CorpusDirs
from pyrfn.data.units import units_of
from pyrfn.errors import UserError, some_of
from pyrfn.experiment.axes.validation import add_trials, domains_tag
from pyrfn.files import digest

MAX_FOLDS = 6


class Fold(NamedTuple):
    """The names of its data directories."""

    fit: str
    out: str


def domain_folds(config: RunConfig, dirs: CorpusDirs) -> list[Fold]:
    chosen = config.data
    if chosen.num_speakers:
        raise UserError("--tune-by domains takes the whole training set; drop --num-speakers")
    data = dirs[chosen.train]
    ids, domains = in_domains(data, chosen.train_domains, chosen.held_out_domains), domains_of(data)
    names = sorted({domains[key] for key in ids if not is_dummy(domains[key])})
    if len(names) < 2:
        raise UserError(f"{data.path}: --tune-by domains needs two training domains in utt2domain")
    units, folds, count = units_of(data).of, [], min(len(names), MAX_FOLDS)
    for number in range(count):
        stem, left_out = (
            f"{chosen.train}_{domains_tag(chosen)}_fold{number + 1}",
            names[number::count],
        )
        folds.append(fold := Fold(f"{stem}_fit", f"{stem}_out"))
        fit, out = split(data, ids, left_out, units, by_class=not config.verifies)
        if not fit:
            raise UserError(f"{data.path}: has nothing to train on without {some_of(left_out)}")
        dirs.derive(data, fold.fit, fit, f"without {some_of(left_out)}")
        tested = {units[key] for key in out}
        enrolling = [key for key in ids if config.verifies and units[key] in tested]
        part = dirs.derive(
            data, fold.out, {*out, *enrolling}, f"the units that test {some_of(left_out)}"
        )
        add_trials(part, set(out) if config.verifies else ())
    return folds


def split(
    data: DataDir, ids: list[str], left_out: list[str], units: Mapping[str, str], *, by_class: bool
) -> tuple[list[str], list[str]]:
    """Utterances to train on and to test on, with no unit on both sides.

    Of the units that occur in domains of both kinds, half go to each side.
    """
    domains = domains_of(data)
    outside = {key for key in ids if domains[key] in left_out}
    ours, theirs = ({units[key] for key in side} for side in (outside, set(ids) - outside))
    tested = ours.difference(sorted(ours & theirs, key=digest)[::2])
    fitted = [key for key in ids if key not in outside and units[key] not in tested]
    out = [key for key in sorted(outside) if units[key] in tested]
    if by_class:
        labels = data.names_in("utt2label")
        classes = {labels[key] for key in fitted}
        out = [key for key in out if labels[key] in classes]
    if not out:
        raise UserError(f"{data.path}: {some_of(left_out)} shares no class with the other domains")
    return fitted, out
