"""`pyrfn adapt`: a new run, from a finished one and unlabelled audio of a new domain."""

import re
import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from pyrfn.adapt.automatic import adapt_classifier
from pyrfn.adapt.registry import parse_adapters
from pyrfn.adapt.sample import MAX_MINUTES, MINUTES, Clips, examples_of
from pyrfn.corpora.given import is_plain_folder, recordings_in, unlabelled
from pyrfn.data.datadir import ONLY_DOMAIN, DataDir, Utterance, domains_of, is_dummy
from pyrfn.data.tables import read_table, write_table
from pyrfn.errors import UserError
from pyrfn.files import write_file, write_record
from pyrfn.runs import ADAPTATION_VERSION, Run
from pyrfn.scoring.adaptation import AUTO, Outcome, parse_methods
from pyrfn.scoring.folders import EmbeddingFolder
from pyrfn.tasks.calibration import stored_confidence
from pyrfn.training.device import find_device
from pyrfn.training.model import Model
from pyrfn.use.adapt_speakers import adapt_back_end
from pyrfn.use.sources import training_audio

MAX_DOMAINS = 500

Record = dict[str, Any]


def adapt_run(
    run_dir: str | Path,
    audio: str | Path,
    out_dir: str | Path,
    *,
    method: str = AUTO,
    minutes: float = MINUTES,
    pool: bool = False,
    training: str | Path | None = None,
    device: str = "cpu",
    trust_code: bool | Sequence[str] = False,
) -> Record:
    """Write the adapted run, and return the content of its `adaptation.json`.

    Args:
        audio: a data directory, a folder or a file. No label in it is read.
        minutes: the most audio that is read of each domain.
        pool: adapt once to all the audio, even if `utt2domain` names several domains.
        training: the run's training data, if a method needs it and it has moved.
    """
    run, out, audio = Run(Path(run_dir)), Run(Path(out_dir)), Path(audio)
    if not 0 < minutes <= MAX_MINUTES:
        raise UserError(f"--minutes must be above 0, and at most {MAX_MINUTES:g}")
    model = Model.load(run_dir, trust_code=trust_code).to(find_device(device))
    _check_folders(run, out)
    names, given = methods_for(model, method), unlabelled(Path(training)) if training else None
    writer = _Writer(model, run, method)
    if model.task.outputs != "logits":
        # A trial may join any two domains, so one back end must serve them all.
        [utterances] = _by_domain(audio, pool=True).values()
        made = adapt_back_end(model, run, names, utterances, str(audio), minutes, given)
        writer.start(out, [_part(ONLY_DOMAIN, made.outcome, made.seconds)], made.threshold)
        EmbeddingFolder(out.embeddings).write_background(made.background)
        writer.finish(out, model, made.digests)
        return out.read_adaptation()

    @cache
    def training_examples() -> Tensor:
        clips = Clips(model, training_audio(run, model.config, given), "the training data", MINUTES)
        return examples_of(clips, model.frames)

    def adapt_to(domain: str, utterances: list[Utterance]) -> tuple[Model, Record, set[str]]:
        source = str(audio) if len(domains) == 1 else f"the domain '{domain}' of {audio}"
        examples = examples_of(clips := Clips(model, utterances, source, minutes), model.frames)
        clips.warn_of_silence()
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            adapted, outcome = adapt_classifier(model, names, examples, training_examples)
        return adapted, _part(domain, outcome, clips.seconds), clips.digests

    if len(domains := _by_domain(audio, pool)) == 1:
        adapted, part, digests = adapt_to(*next(iter(domains.items())))
        writer.start(out, [part])
        writer.finish(out, adapted, digests)
        return out.read_adaptation()

    parts, heard = [], set[str]()
    out.path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=out.path.parent) as scratch:
        (staged := Path(scratch, "domains")).mkdir()
        for domain, utterances in tqdm(domains.items(), "domains", delay=5, mininterval=2):
            adapted, part, digests = adapt_to(domain, utterances)
            if part["methods"]:
                own = Run(_new_folder(staged, domain))
                writer.start(own, [part])
                writer.finish(own, adapted, digests)
                part["folder"], heard = own.path.name, heard | digests
            parts.append(part)
        writer.start(out, parts)
        shutil.move(staged, out.domains)
    writer.finish(out, model, heard)
    return out.read_adaptation()


def methods_for(model: Model, text: str) -> list[str]:
    """Refuses what cannot adapt this model. Empty for `auto`."""
    if model.task.outputs == "logits":
        return parse_adapters(text, model)
    return parse_methods(text, model.config.scoring)


def _check_folders(run: Run, out: Run) -> None:
    if original := run.read_adaptation().get("original"):
        raise UserError(f"{run.path}: is adapted already; adapt its original, {original}")
    if out.path.exists() and not out.path.is_dir():
        raise UserError(f"{out.path}: is a file; name a folder for the adapted run")
    # A launcher makes log/ before the job starts.
    if not out.adaptation.exists() and any(one.name != "log" for one in out.path.glob("[!.]*")):
        raise UserError(f"{out.path}: holds other files than an adapted run; name a new folder")


def _by_domain(audio: Path, pool: bool) -> dict[str, list[Utterance]]:
    if not audio.exists():
        raise UserError(f"{audio}: no such file or folder")
    utterances = recordings_in(audio)
    if pool or is_plain_folder(audio) or not audio.is_dir():
        return {ONLY_DOMAIN: utterances}
    names, domains = domains_of(DataDir(audio)), defaultdict(list)
    for one in utterances:
        domains[names[one.id]].append(one)
    if len(domains) > MAX_DOMAINS:
        raise UserError(f"{audio}: has over {MAX_DOMAINS} domains; give fewer, or use --pool")
    real = {name: domains[name] for name in sorted(domains) if not is_dummy(name)}
    return real or domains


def _new_folder(parent: Path, domain: str) -> Path:
    name = re.sub(r"[^\w+-]", "_", domain)[:50]
    while (parent / name).exists():
        name += "_"
    return parent / name


def _part(domain: str, outcome: Outcome, seconds: float) -> Record:
    return {"domain": domain, "seconds": round(seconds, 1), **outcome._asdict(), "folder": None}


class _Writer:
    """The record comes first and the model last, so an interrupted folder can be written again."""

    def __init__(self, original: Model, run: Run, method: str) -> None:
        self._run, self._confidence = run, stored_confidence(original, run)
        self._record = {
            "method": method,
            "original": str(run.path.absolute()),
            "original_model": original.fingerprint(),
        }

    def start(self, out: Run, parts: list[Record], threshold: float | None = None) -> None:
        out.clear()
        record = self._record | {"parts": parts, "threshold": threshold}
        write_record(out.adaptation, ADAPTATION_VERSION, record)

    def finish(self, out: Run, model: Model, digests: set[str]) -> None:
        run = self._run
        for source, target in [(run.history, out.history), (run.sources, out.sources)]:
            if source.exists():
                write_file(target, source.read_bytes())
        if run.heard.exists():  # so that the leak check knows this audio too
            added = {f"adapted-on-{one}": one for one in digests}
            write_table(out.heard, read_table(run.heard) | added)
        if self._confidence:
            replace(self._confidence, model=model.fingerprint()).save(out.confidence)
        model.config.write(out.config)
        model.save(out.model)
