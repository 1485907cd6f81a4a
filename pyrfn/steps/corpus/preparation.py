"""Stage 1 of any corpus: its own `prepare`, and what is done for all before and after."""

import inspect
from collections.abc import Collection, Mapping
from pathlib import Path

from pyrfn.corpora.base import Corpus, Request
from pyrfn.corpora.common import CorpusInfo, prepared_options
from pyrfn.corpora.own import Folder
from pyrfn.corpora.registry import CORPORA, corpora_of
from pyrfn.data.config import NegativesConfig
from pyrfn.data.datadir import DataDir, Utterance
from pyrfn.data.decoding import DECODED, Decoder, fault_list
from pyrfn.data.leaks import LEAKS, SETS, compare
from pyrfn.errors import UserError
from pyrfn.files import write_file
from pyrfn.ingest.derived import write_derived
from pyrfn.ingest.search import check_names
from pyrfn.outputs import check_folder
from pyrfn.steps.corpus import sounds
from pyrfn.steps.corpus.sources import stamp_sources, write_sources

# The options that every corpus takes, and the data directory that each becomes.
SOUNDS = {"noise_dir": "noise", "reverb_dir": "reverb"}
NEGATIVES, UNLABELLED = "negatives_dir", "unlabelled_dir"
NEGATIVE_SETS = NegativesConfig().data, NegativesConfig().held_out
# A corpus that takes this option splits by it. For any other, the recipe holds those domains out.
UNSEEN = "unseen_domains"
CLAIM = ".prepared"  # written first, so that a failed preparation can be repeated


def prepare(corpus: Corpus, source: Path, data: Path, request: Request) -> None:
    check_options(corpus, request.recipe, request.options)
    check_names([source.resolve(), data.resolve(), *request.options.values()])
    _claim(data)
    # Taken first, so that a file edited meanwhile counts as changed.
    stamps = stamp_sources(_sources(corpus, source, request))
    corpus.prepare(source, data, request)

    info = CorpusInfo.read(data) or CorpusInfo(corpus.name)
    try:
        for option, name in SOUNDS.items():
            if folder := request.path(option):
                sounds.prepare(folder, data / name)
        if folder := request.path(NEGATIVES):
            sounds.prepare_negatives(folder, *(data / name for name in NEGATIVE_SETS))
        if folder := request.path(UNLABELLED):
            sounds.prepare_unlabelled(folder, data / "unlabelled")
        _check(corpus, data, request, info)
    except BaseException:
        # It marks a finished preparation. Removing it beforehand would mislead a running recipe.
        (data / "corpus.json").unlink(missing_ok=True)
        raise
    _remember(corpus, data, request)
    info.write(data)
    write_sources(data, stamps)


def _claim(data: Path) -> None:
    """A user's own data directories of these names would be written over."""
    is_ours = any((data / name).exists() for name in (CLAIM, "corpus.json", DECODED, "options"))
    written = (*SETS, "responses", "unlabelled", *SOUNDS.values(), *NEGATIVE_SETS)
    check_folder(
        data, (data / name / "wav.scp" for name in written), "a prepared corpus", is_ours=is_ours
    )
    write_file(data / CLAIM, "")


def _sources(corpus: Corpus, source: Path, request: Request) -> list[Path]:
    folders = [request.path(name) for name in request.options if name.endswith("_dir")]
    code = [] if type(corpus) in CORPORA else [Path(inspect.getfile(type(corpus)))]
    return list(dict.fromkeys([source, *filter(None, folders), *code]))


def _check(corpus: Corpus, data: Path, request: Request, info: CorpusInfo) -> None:
    """Name every damaged file, and look for leaks."""
    folders = {name: DataDir(data / name) for name in SETS if (data / name / "wav.scp").exists()}
    needed = (
        ("background", "enrol", "dev", "test") if request.recipe == "rnorm" else ("train", "test")
    )
    if absent := [name for name in needed if name not in folders]:
        raise UserError(f"{type(corpus).__name__}.prepare must write {data / absent[0]}")
    # Another recipe may have left its own directories here.
    wanted = needed if request.recipe == "rnorm" else (*needed, "validation")
    folders = {name: folder for name, folder in folders.items() if name in wanted}
    decoder = Decoder(data)
    decoded, faults = decoder.decode(one for own in folders.values() for one in own.utterances)
    if request.path(NEGATIVES):  # so that planning a run need not decode them
        faults |= decoder.decode(DataDir(data / NEGATIVE_SETS[0]).utterances)[1]
    decoder.save()
    if faults and not (corpus.published and _is_lists_only(faults, decoded)):
        raise UserError(fault_list(faults.values()))

    apart = request.recipe in ("sv", "rnorm") or info.training_speakers is not None
    check = compare(folders, decoded, speakers=apart)
    check.write(data)
    if check.leaks and not corpus.published:
        raise UserError(
            f"the splits leak: {'; '.join(map(str, check.leaks))}. Keep each in one split; "
            f"{data / LEAKS} lists them all"
        )
    print(check.sentence())
    if not (corpus.published or isinstance(corpus, Folder) or request.recipe == "rnorm"):
        lengths = [decoded[one].seconds for one in folders["train"].utterances]
        write_derived(data, request.recipe, folders["train"], lengths)


def _is_lists_only(faults: Collection[Utterance], decoded: Collection[Utterance]) -> bool:
    """A copy whose files are mostly empty has no audio to speak of, but its runs can be planned."""
    empty = (Path(one.source).is_file() and not Path(one.source).stat().st_size for one in faults)
    return len(faults) > len(decoded) and all(empty)


def check_options(corpus: Corpus, recipe: str, options: Mapping[str, str]) -> None:
    """Refuse an option that this corpus would pass over."""
    for option, value in options.items():
        if "\n" in value:
            raise UserError(f"{flag(option)} needs a value of one line")
        if value and option not in (
            "corpus_dir",
            UNSEEN,
            NEGATIVES,
            UNLABELLED,
            *SOUNDS,
            *corpus.options,
        ):
            takers = dict.fromkeys(one.name for one in corpora_of(recipe) if option in one.options)
            advice = f"it is for {' and '.join(takers)}" if takers else "leave it out"
            raise UserError(f"--corpus {corpus.name} takes no {flag(option)}; {advice}")


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def _remember(corpus: Corpus, data: Path, request: Request) -> None:
    values = {"task": request.recipe, **request.options}
    if UNSEEN not in corpus.options:
        values.pop(UNSEEN, None)
    if (kind := type(corpus)) not in CORPORA:
        values["class"] = f"{kind.__module__}:{kind.__name__}"
    for name in prepared_options(data).keys() - values.keys():
        (data / "options" / name).unlink()
    for name, value in values.items():
        write_file(data / "options" / name, f"{value}\n")
