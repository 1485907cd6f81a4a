"""`pyrfn adapt`: a new run, from a finished one and unlabelled audio of a new domain."""

import re
import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from pyrfn.data.datadir import ONLY_DOMAIN, DataDir, Utterance, domains_of, is_dummy
from pyrfn.data.ledger import Hearing, Ledger
from pyrfn.errors import UserError
from pyrfn.files import write_file, write_record
from pyrfn.ingest.given import is_plain_folder, labelled, recordings_in, unlabelled
from pyrfn.model.device import find_device
from pyrfn.model.model import Model
from pyrfn.outputs import check_folder, is_record
from pyrfn.runs import ADAPTATION_VERSION, Run
from pyrfn.scoring.adaptation import AUTO, Change, parse_methods
from pyrfn.scoring.folders import EmbeddingFolder
from pyrfn.use.adapters.automatic import adapt_classifier
from pyrfn.use.adapters.registry import parse_adapters
from pyrfn.use.adapters.sample import MAX_MINUTES, MINUTES, Clips, examples_of
from pyrfn.use.adapters.speakers import adapt_back_end
from pyrfn.use.adapters.statistics import BandStatistics, stored_bands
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
    names, given = methods_for(model, method), None
    if training:
        given = (
            labelled(Path(training), "utt2spk")
            if model.config.verifies
            else unlabelled(Path(training))
        )
    adapting = _Adapting(model, run, method, names, audio, minutes, given)
    # A trial may join any two domains, so one back end must serve them all.
    domains = _by_domain(audio, pool or model.outputs != "logits")
    is_new = not out.path.exists()
    try:
        new = out.begin_replacement()
        if model.outputs != "logits":
            adapting.back_end(new, domains[ONLY_DOMAIN])
        elif len(domains) == 1:
            adapting.write(new, *adapting.network(*next(iter(domains.items())), str(audio)))
        else:
            adapting.each_domain(new, domains)
    except BaseException:
        shutil.rmtree(out.path if is_new else out.replacement.path, ignore_errors=True)
        raise
    out.finish_replacement()
    return out.read_adaptation()


@dataclass
class _Adapting:
    model: Model
    run: Run
    method: str  # as it was typed
    names: list[str]
    audio: Path
    minutes: float
    training: DataDir | None

    def back_end(self, out: Run, utterances: list[Utterance]) -> None:
        made = adapt_back_end(
            self.model,
            self.run,
            self.names,
            utterances,
            str(self.audio),
            self.minutes,
            self.training,
        )
        EmbeddingFolder(out.embeddings).write_background(made.background)
        part = _part(ONLY_DOMAIN, made.outcome, made.clips.seconds)
        if made.thresholds:
            made.thresholds.save(out.thresholds)
        self.write(out, self.model, [part], [made.clips.hearing(self._domains)])

    def network(
        self, domain: str, utterances: list[Utterance], source: str
    ) -> tuple[Model, list[Record], list[Hearing]]:
        clips = Clips(self.model, utterances, source, self.minutes)
        examples = examples_of(clips, self.model.frames)
        clips.warn_of_silence()
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            adapted, outcome = adapt_classifier(
                self.model, self.names, examples, lambda: self._bands
            )
        return adapted, [_part(domain, outcome, clips.seconds)], [clips.hearing(self._domains)]

    def each_domain(self, out: Run, domains: dict[str, list[Utterance]]) -> None:
        parts, hearings = [], []
        for domain, utterances in tqdm(domains.items(), "domains", delay=5, mininterval=2):
            source = f"the domain '{domain}' of {self.audio}"
            adapted, [part], heard = self.network(domain, utterances, source)
            if part["methods"]:
                self.write(own := Run(_new_folder(out.domains, domain)), adapted, [part], heard)
                part["folder"] = own.path.name
            parts.append(part)
            hearings += heard
        self.write(out, self.model, parts, hearings)

    def write(self, out: Run, model: Model, parts: list[Record], hearings: list[Hearing]) -> None:
        run, original = self.run, {"original": str(self.run.path.absolute())}
        record = {"method": self.method, **original, "original_model": self.model.fingerprint()}
        write_record(out.adaptation, ADAPTATION_VERSION, record | {"parts": parts})
        copied = [(run.history, out.history), (run.sources, out.sources)]
        if model is self.model:  # a changed network needs a calibration of its own
            copied += [(run.confidence, out.confidence), (run.detection, out.detection)]
        for source, target in copied:
            if source.exists():
                write_file(target, source.read_bytes())
        model.ledger += Ledger(tuple(hearings))
        model.config.write(out.config)
        model.save(out.model)

    @cached_property
    def _bands(self) -> BandStatistics:
        if stored := stored_bands(self.model, self.run):
            return stored
        utterances = training_audio(self.run, self.model, self.training)
        clips = Clips(self.model, utterances, "the training data", MINUTES)
        return BandStatistics.of(self.model, examples_of(clips, self.model.frames))

    @cached_property
    def _domains(self) -> dict[str, str]:
        return _named_domains(self.audio)


def methods_for(model: Model, text: str) -> list[str]:
    """Refuses what cannot adapt this model. Empty for `auto`."""
    if model.outputs == "logits":
        model.require_layers("be adapted")
        return parse_adapters(text, model)
    return parse_methods(text, model.config.scoring)


def _check_folders(run: Run, out: Run) -> None:
    if original := run.read_adaptation().get("original"):
        raise UserError(f"{run.path}: is adapted already; adapt its original, {original}")
    is_ours = is_record(out.adaptation, "original_model")
    # A launcher makes log/ before the job starts.
    if not is_ours and any(one.name != "log" for one in out.path.glob("[!.]*")):
        raise UserError(f"{out.path}: holds other files than an adapted run; name a new folder")
    check_folder(out.path, out.files(), "an adapted run", is_ours=is_ours)


def _by_domain(audio: Path, pool: bool) -> dict[str, list[Utterance]]:
    if not audio.exists():
        raise UserError(f"{audio}: no such file or folder")
    utterances = recordings_in(audio)
    if pool or not (names := _named_domains(audio)):
        return {ONLY_DOMAIN: utterances}
    domains = defaultdict(list)
    for one in utterances:
        domains[names[one.id]].append(one)
    if len(domains) > MAX_DOMAINS:
        raise UserError(f"{audio}: has over {MAX_DOMAINS} domains; give fewer, or use --pool")
    real = {name: domains[name] for name in sorted(domains) if not is_dummy(name)}
    return real or domains


def _named_domains(audio: Path) -> dict[str, str]:
    """By utterance. Only a data directory names any."""
    return domains_of(DataDir(audio)) if audio.is_dir() and not is_plain_folder(audio) else {}


def _new_folder(parent: Path, domain: str) -> Path:
    name = re.sub(r"[^\w+-]", "_", domain)[:50]
    while (parent / name).exists():
        name += "_"
    return parent / name


def _part(domain: str, outcome: Change, seconds: float) -> Record:
    return {"domain": domain, "seconds": round(seconds, 1), **outcome._asdict(), "folder": None}
