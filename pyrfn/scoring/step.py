"""`steps/score.sh`: stored embeddings and a trial list, through the protocol, to result files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyrfn.data.datadir import ONLY_DOMAIN
from pyrfn.data.keys import positions
from pyrfn.data.ledger import Leaks, Novelty
from pyrfn.data.spellings import checked_names
from pyrfn.data.tables import read_table
from pyrfn.data.trials import ENROLMENT_MAP, Trials
from pyrfn.errors import UserError, warn
from pyrfn.files import write_record
from pyrfn.outputs import check_folder, check_output, is_record
from pyrfn.scoring import records
from pyrfn.scoring.adaptation import AUTO, Adaptation, decide, parse_methods
from pyrfn.scoring.config import ScoringConfig
from pyrfn.scoring.embeddings import Embeddings
from pyrfn.scoring.folders import EmbeddingFolder
from pyrfn.scoring.plda import Plda
from pyrfn.scoring.protocol import Background, Measured, measure, read_enrolment_map, run_chain
from pyrfn.settings import Layer

OUTPUTS = ("scores", "scores.raw", "plda.safetensors", "metrics.json", "curves.json", "det.png")


@dataclass
class ScoringStep:
    """Where `embeddings` is a folder, a file left out is looked for there or beside the trials."""

    embeddings: str
    trials: Path
    train_embeddings: str | None = None
    train_utt2spk: Path | None = None
    enrol_map: Path | None = None
    utt2domain: Path | None = None
    adapt_embeddings: str | None = None
    allow_heard: bool = False

    def run(self, out: Path, adapt: str | None = None, **settings: str | None) -> Measured:
        """`settings` override the scoring settings that the folder has stored."""
        if (out / "model.safetensors").exists():
            raise UserError(f"{out}: would overwrite a run's own results; name another folder")
        files = [out / name for name in (*OUTPUTS, "results.json")]
        check_folder(out, files, "a scored list", is_ours=is_record(out / "metrics.json", "eer"))
        for file in files:
            check_output(file, *(one for one in vars(self).values() if not isinstance(one, bool)))
        trials = Trials.read(self.trials)
        _ = trials.is_target  # refuses a list that lacks either kind
        embeddings, facts, adaptation = Embeddings.read(self.embeddings), {}, None
        if Path(self.embeddings).is_dir():
            folder = EmbeddingFolder(Path(self.embeddings))
            facts, adaptation = self._complete(folder, trials, embeddings), folder.read_adaptation()
        config = self._config(facts.pop("scoring", {}), settings)
        if adapt or self.adapt_embeddings:
            adaptation = self._adaptation(adapt or AUTO, config)
            config = adaptation.settings(config) if adaptation else config
        leaks = self._leaks(facts, trials)
        novelty = Novelty.read(facts) if "seen_domains" in facts else None
        if novelty and self.adapt_embeddings and adaptation:  # to a domain that has no name here
            novelty = novelty._replace(adapted=[ONLY_DOMAIN])
            facts |= novelty.record()
        domains = enrolments = None
        if self.utt2domain:
            domains = checked_names(read_table(self.utt2domain), novelty.seen if novelty else ())
        if self.enrol_map:
            groups = read_enrolment_map(self.enrol_map)
            enrolments = embeddings.averaged(groups, str(self.enrol_map))

        background = self._background(config, adaptation)
        chain = run_chain(config, trials, embeddings, background, enrolments)
        measured = measure(config, chain.scores, trials, domains, novelty)
        measured.results["leaks"] = leaks.record()
        if adaptation:
            measured.results["scoring"] += f", adapted by {'+'.join(adaptation.methods)}"

        chain.scores.write(out / "scores")
        if config.norm != "none":
            chain.raw.write(out / "scores.raw")
        if isinstance(chain.backend, Plda):
            chain.backend.save(out / "plda.safetensors")
        unknown: dict[str, Any] = {"seen_domains": [], "parameters": None, "macs": None}
        results = {"task": "verification", "metric": "eer", **measured.results}
        results["utterances"] = len(embeddings.keys)
        write_record(out / "metrics.json", records.VERSION, measured.metrics)
        write_record(out / "curves.json", records.VERSION, measured.curves)
        write_record(out / "results.json", records.VERSION, results | unknown | facts)
        return measured

    def _leaks(self, facts: dict[str, Any], trials: Trials) -> Leaks:
        """Extracting the embeddings has noted which utterances the model has heard."""
        heard, gaps = facts.pop("leaks", ({}, ["embeddings of an unknown model"]))
        used = {*trials.enrol.names, *trials.test.names}
        for model, members in (
            read_enrolment_map(self.enrol_map) if self.enrol_map else {}
        ).items():
            used.update(members if model in used else ())
        leaks = Leaks({key: how for key, how in heard.items() if key in used}, gaps)
        if not self.allow_heard:
            leaks.refuse(self.trials)
        return leaks

    def _complete(
        self, folder: EmbeddingFolder, trials: Trials, embeddings: Embeddings
    ) -> dict[str, Any]:
        """Fill in the files that were not given, and return the folder's record."""
        record, lists = folder.read_record(), self.trials.parent
        if not self.train_embeddings and folder.train_utt2spk.exists():
            self.train_embeddings = str(folder.train)
            self.train_utt2spk = self.train_utt2spk or folder.train_utt2spk
        self.utt2domain = self.utt2domain or _existing(lists / "utt2domain")
        averages = record.get("scoring", {}).get("enrolment") == "averaged"
        if averages or (positions(trials.enrol.names, embeddings.keys) < 0).any():
            self.enrol_map = self.enrol_map or _existing(lists / ENROLMENT_MAP)
        return record

    def _config(self, stored: dict[str, Any], settings: dict[str, str | None]) -> ScoringConfig:
        layer = Layer(stored, {(): self.embeddings})
        for name, value in settings.items():
            if value is not None:
                layer |= Layer({name: value}, {(name,): f"--{name}"})
        config, has_background = layer.validate(ScoringConfig), bool(self.train_embeddings)
        as_given = {
            "subtract_mean": config.subtract_mean and has_background,
            "enrolment": "averaged" if self.enrol_map else "joined",
        }
        return config.model_copy(update=as_given)

    def _adaptation(self, text: str, config: ScoringConfig) -> Adaptation | None:
        names = parse_methods(text, config)
        if not self.adapt_embeddings:
            raise UserError("--adapt needs --adapt-embeddings, of the new domain")
        if not (names or self.train_embeddings):
            raise UserError(
                "--adapt auto needs --train-embeddings to compare with; or name a method"
            )
        new = Embeddings.read(self.adapt_embeddings)
        training = Embeddings.read(self.train_embeddings) if self.train_embeddings else None
        outcome = decide(names, new, training)
        for doubt in outcome.doubts:
            warn(doubt if outcome.methods else f"the back end is not adapted: {doubt}")
        return Adaptation(outcome.methods, new) if outcome.methods else None

    def _background(
        self, config: ScoringConfig, adaptation: Adaptation | None
    ) -> Background | None:
        if config.backend == "plda" and not (self.train_embeddings and self.train_utt2spk):
            raise UserError("--backend plda needs --train-embeddings and --train-utt2spk")
        if not config.reads_training_set:
            return None
        if not self.train_embeddings:
            if config.norm != "none" and not (adaptation and "asnorm" in adaptation.methods):
                raise UserError(f"--norm {config.norm} needs --train-embeddings")
            assert adaptation  # nothing else would ask for a mean
            return Background(adaptation.embeddings, None, adaptation)
        speakers = read_table(self.train_utt2spk) if self.train_utt2spk else None
        return Background(Embeddings.read(self.train_embeddings), speakers, adaptation)


def _existing(path: Path) -> Path | None:
    return path if path.exists() else None
