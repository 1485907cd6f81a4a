"""A network is trained and tested, and perhaps adapted and tested again, or analysed."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from pyrfn.config import AUTO
from pyrfn.data.store import Store
from pyrfn.errors import DIVERGED
from pyrfn.experiment.axes import AXES
from pyrfn.experiment.cells import Cell, Needs, backbone_name
from pyrfn.experiment.command import Command
from pyrfn.experiment.folders import Folders
from pyrfn.experiment.jobs import Columns, Job, PlannedRun, made_at
from pyrfn.experiment.pipelines import network_checks as checks
from pyrfn.experiment.pipelines.base import Pipeline
from pyrfn.experiment.plan import Plan
from pyrfn.experiment.sizes import gpu_megabytes
from pyrfn.files import digest
from pyrfn.identity import Record, training_part
from pyrfn.plugins import is_pretrained
from pyrfn.runs import Run
from pyrfn.steps import fingerprints
from pyrfn.steps.features import Archives


class Networks(Pipeline):
    axes = AXES

    def __init__(
        self, plan: Plan, folders: Folders, features: Mapping[tuple[str, Archives], Job]
    ) -> None:
        super().__init__(plan, folders, features)
        # Any current store has the audio's fingerprints, whichever front end it is for.
        by_state = sorted(features, key=lambda one: features[one].is_done)
        self._stores = {name: archives.stores(plan.data[name])[0] for name, archives in by_state}
        self._fingerprints: dict[str, Record] = {}
        self._trainings: dict[Path, Job] = {}  # by folder
        self._firsts: dict[str, Job] = {}  # by what is trained

    @staticmethod
    def check_command(cells: list[Cell], command: Command) -> None:
        checks.check_sounds(cells, command)
        checks.check_figure(cells, command.options)

    @staticmethod
    def needs_of(cell: Cell) -> Needs:
        from pyrfn.training.ledger import sounds_of  # these import torch
        from pyrfn.training.transfer import classes_to_import, stand_in

        config, data = cell.network, cell.network.data
        model = stand_in(config)  # finds impossible sizes and pairings now, not in the queue
        seconds = model.frames * model.frontend.config.hop_samples / config.features.sample_rate
        trains_on_gpu = config.runtime.device == "cuda" and not config.is_borrowed
        activations = model.eval().count_activations() if trains_on_gpu else 0
        trained, tested = (Archives.of(config, training=own) for own in (True, False))
        sets = [
            (data.train_dir, trained),
            (data.validation != AUTO and data.validation, tested),
            (config.distillation.unlabelled, trained),
            (cell.adapt_on, tested),
            (data.test, tested),
        ]
        return Needs(
            sets=[(name, archives) for name, archives in sets if name],
            sounds=sounds_of(config),
            code=fingerprints.code_of(config),
            classes=classes_to_import(config),
            parameters=model.count_parameters(),
            activations=activations / seconds,
        )

    @staticmethod
    def prepare(plan: Plan) -> None:
        checks.check_data(plan)
        for config in (cell.network for cell in plan.cells):
            if is_pretrained(config.backbone) and not config.init_from:
                from pyrfn.model.pretrained import files_of  # imports torch

                # Now, since the jobs may run where there is no network.
                files_of(config.backbone, config.backbone_options["revision"]).weight_files()

    def check_jobs(self, runs: Sequence[PlannedRun]) -> None:
        if not self.plan.options.allow_heard:
            checks.check_unheard([one.cell for one in runs], self.plan.data)

    def launcher_options(self, step: str) -> str:
        runtimes = [cell.network.runtime for cell in self.plan.cells]
        trains = step in ("trials", "untrained")
        processes = max(one.processes for one in runtimes) if trains else 1
        threads = max(one.threads + one.workers * trains for one in runtimes)
        gpu = f" --gpu {processes}" if any(one.device == "cuda" for one in runtimes) else ""
        if gpu and self.plan.options.local and processes == 1:  # a queue would not know this one
            gpu += f" --gpu-mem {gpu_megabytes(self.plan)}"
        return f"--num-threads {processes * threads}{gpu}"

    def run_of(self, cell: Cell) -> PlannedRun:
        config, record = cell.network, self._record(cell)
        run = Run(self.folders.of(cell.name, record) / f"seed{cell.seed}")
        columns = {**self.columns(cell, run), "CLASSES": ",".join(cell.needs.classes)}
        columns["DEVICE"] = config.runtime.device
        if run.path not in self._trainings:
            self._trainings[run.path] = self._training(cell, run, record, columns)
        jobs = [self._trainings[run.path]]
        if "adapt" in cell.at:
            run, later = self._adaptation(cell, record, jobs[0])
            jobs += later
        elif "fold" not in cell.at:
            jobs.append(Job("untested", columns, run.path, self._is_tested(run), jobs[:]))
            jobs += self._analysis(cell, run, jobs[-1])
        peers = backbone_name(config), config.data, config.scoring
        return PlannedRun(cell, run, jobs, backbone_name(config), peers)

    def _training(self, cell: Cell, run: Run, record: Record, columns: Columns) -> Job:
        """Twins differ only in how they are tested. One is trained, and the others copy it."""
        is_trial, key = "fold" in cell.at, digest([training_part(record), cell.seed])
        is_done = run.is_trained and self.is_made(run.model)
        if is_trial and not is_done:  # diverging is a fair way for a trial to lose
            is_done = self.is_made(run.log) and DIVERGED in run.state()
        if not (is_done or is_trial or run.is_being_replaced):
            first = self._firsts.get(key)
            if stored := self._trained_twin(run, record):
                return Job("twins", {**columns, "TWIN_DIR": stored.path}, run.path, False)
            if first:
                return Job("twins", {**columns, "TWIN_DIR": first.folder}, run.path, False, [first])
        step = "trials" if is_trial else "untrained"
        job = Job(step, columns, run.path, is_done, self.features_of(cell))
        self._firsts.setdefault(key, job)
        return job

    def _trained_twin(self, run: Run, record: Record) -> Run | None:
        """The one that finished last, so that a forced training is the one that is shared."""
        twins = (Run(one / run.path.name) for one in self.folders.find(record, training_part))
        finished = [one for one in twins if one.is_trained and self.is_made(one.model)]
        return max(finished, key=lambda one: made_at(one.model), default=None)

    def _adaptation(self, cell: Cell, record: Record, training: Job) -> tuple[Run, list[Job]]:
        method, source = cell.at["adapt"], Run(training.folder)
        how = {"method": method, "audio": fingerprints.unlabelled_data(self._stores[cell.adapt_on])}
        folder = self.folders.of(f"{cell.name}_adapt_{method}", record | {"adapt": how})
        run = Run(folder / source.path.name)
        columns = {
            **training.columns,
            "METHOD": method,
            "ADAPT_DIR": self.plan.options.corpus_dir / cell.adapt_on,
            "ADAPTED_DIR": run.path,
        }
        adapting = Job(
            "unadapted", columns, run.path, self.is_made(run.model, source.model), [training]
        )
        return run, [
            adapting,
            Job("adapted_untested", columns, run.path, self._is_tested(run), [adapting]),
        ]

    def _analysis(self, cell: Cell, run: Run, test: Job) -> list[Job]:
        """Figure 2 shows one seed, and Figure 3 needs only the results."""
        options = self.plan.options
        if options.figure != "1" and (options.figure, cell.seed) != ("2", self.plan.seeds[0]):
            return []
        is_done = self.is_made(run.analysis(int(options.figure), options.figure_stage))
        return [Job("unanalysed", test.columns, run.path, is_done, [test])]

    def _is_tested(self, run: Run) -> bool:
        return self.is_made(run.results) and not run.is_being_replaced

    def _record(self, cell: Cell) -> Record:
        config, stores, sounds = cell.network, self._stores, cell.needs.sounds
        others = [config.init_from, config.distillation.model_dump()]
        if (key := digest([config.data.model_dump(), sounds, others])) not in self._fingerprints:
            train, valid = stores[cell.train], stores.get(config.data.validation or "")
            if config.distillation.unlabelled:  # which is read through this cell's own front end
                train = Store(train.data, cell.needs.sets[0][1].features)
            found = fingerprints.training_data(config, train, self.plan.data.path, sounds, valid)
            self._fingerprints[key] = found | {
                "test": fingerprints.tested_data(config, stores[cell.test])
            }
        return fingerprints.record_of(config, self._fingerprints[key], cell.needs.code)
