"""What a plan will cost: the dry run's account, and a refusal where room is short."""

import math
import os
import shutil
import sys
import time
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyrfn.config import RunConfig
from pyrfn.cores import usable_cores
from pyrfn.data.datadir import DataDir
from pyrfn.data.store import Store
from pyrfn.errors import UserError
from pyrfn.experiment.experiments import assign_runs
from pyrfn.experiment.options import Options
from pyrfn.experiment.plan import Plan, PlannedRow
from pyrfn.experiment.sizes import CorpusSizes
from pyrfn.files import digest
from pyrfn.runs import Run
from pyrfn.tasks import TASKS

if TYPE_CHECKING:
    from pyrfn.training.timing import Timing

SHARED_MEMORY = Path("/dev/shm")
BATCHES_IN_FLIGHT = 3  # for each loader worker
GPU_BASE_MEGABYTES = 4000  # for CUDA itself, the libraries' workspaces, and a batch of tests
GPU_COPIES = 6  # of each value: gradients, a method's second pass, and a recorded step's own


class Cost:
    def __init__(self, plan: Plan, options: Options) -> None:
        self.plan, self.options = plan, options
        self.sizes = CorpusSizes(plan.corpus_dir, options.recipe)
        self.runs = planned_runs(plan)
        self.left = Counter(row for row, _, state in self.runs if state != "finished")  # by row
        self.download = self.sizes.full if options.download else None

    def account(self) -> list[str]:
        if not self.sizes.are_known:
            return ["The cost is unknown until the corpus is prepared; run --stop-stage 1 first."]
        need = f"{_amount(self._disk())} more, of {_amount(_free(self.options.work_dir))} free"
        lines = {
            "Download": _amount(self.download.download_bytes) if self.download else "none",
            "Disk": need,
        }
        if self.plan.trains_networks and self.left:
            lines |= self._timed()
        left = "run that is" if self.left.total() == 1 else f"{self.left.total()} runs that are"
        heading = f"Estimated cost of the {left} left:"
        warnings = [f"This would be refused: {fault}" for fault in self._faults()]
        return [heading, *(f"  {name + ':':<13}{text}" for name, text in lines.items()), *warnings]

    def require_room(self) -> None:
        if os.environ.get("PYRFN_CHECK_ROOM") != "false" and (faults := self._faults()):
            raise UserError(f"{faults[0]}. To start anyway, set PYRFN_CHECK_ROOM=false")

    def _faults(self) -> list[str]:
        if not self.sizes.are_known:
            return []
        faults, work_dir = [], self.options.work_dir
        if (need := self._disk()) > (free := _free(work_dir)):
            faults.append(
                f"{work_dir}: this needs about {_amount(need)} of disk, and {_amount(free)} are "
                "free; make room, or give another --work-dir"
            )
        if self.options.local and SHARED_MEMORY.exists() and self.plan.trains_networks:
            need = max((self._shared(self.plan.rows[n]) for n in self.left), default=0)
            if (need := need * self._at_once()) > (free := _free(SHARED_MEMORY)):
                faults.append(
                    f"{SHARED_MEMORY}: the loader workers need about {_amount(need)} of shared "
                    f"memory, and {_amount(free)} are free; enlarge it (docker run --shm-size), "
                    'or use --set "runtime.loader_workers=0"'
                )
        return faults

    def _disk(self) -> float:
        total = 0.0
        if self.download:  # less what an earlier attempt left
            files = (self.options.work_dir / "downloads" / self.sizes.key).rglob("*")
            present = sum(file.stat().st_size for file in files if file.is_file())
            total += max(self.download.download_bytes + self.download.unpacked_bytes - present, 0)
        for name, features, waveforms in self._missing_archives():
            rate = features.sample_rate if waveforms else features.values_per_second
            total += 4 * rate * self.sizes.of(name).seconds
        for index, count in self.left.items() if self.plan.trains_networks else []:
            row = self.plan.rows[index]
            tested = self.sizes.of(row.sets[-1][0]).utterances, self.sizes.trials(row.sets[-1][0])
            outputs = TASKS[row.network.task].test_bytes(row.network, *tested)
            total += count * (4 * row.parameters + outputs)
        return total

    def _missing_archives(self) -> set[tuple[str, Any, bool]]:
        """Each one's data directory and front end, and whether it holds waveforms."""
        wanted: set[tuple[str, Any, bool]] = {
            (name, archives.features, waveforms)
            for row in self.plan.rows
            for name, archives in row.sets
            for waveforms in {False, archives.waveforms}
        }
        folders = (self.plan.corpus_dir / name for name, _, _ in wanted)
        present = {path: DataDir(path) for path in set(folders) if path.is_dir()}
        return {
            (name, features, waveforms)
            for name, features, waveforms in wanted
            if not (data := present.get(self.plan.corpus_dir / name))
            or not Store(data, features, waveforms).is_current()
        }

    def _shared(self, row: PlannedRow) -> float:
        config, (name, archives) = row.network, row.sets[0]
        own = config.features
        rate = own.sample_rate if archives.waveforms else own.values_per_second
        batches = BATCHES_IN_FLIGHT * config.runtime.workers
        seconds = batches and (config.augment.crop_seconds or self.sizes.typical_seconds(name))
        return 4 * rate * seconds * config.train.batch_size * batches

    def _at_once(self) -> int:
        runtime = self.plan.rows[0].network.runtime
        fits = self.options.nj if runtime.device == "cuda" else usable_cores()
        return max(min(self.options.nj, fits, self.left.total()), 1)

    def _timed(self) -> dict[str, str]:
        from pyrfn.training.timing import time_training

        process_seconds = time.process_time()  # what starting pyrfn with torch has taken
        timings: dict[str, Timing] = {}
        each: list[float] = []
        at_once = self._at_once()
        cores = max(usable_cores() // at_once, 1)
        for index, count in self.left.items():
            row, config = self.plan.rows[index], self.plan.rows[index].network
            phases = [config, *([config.fine_tuning()] if config.fine_tune.epochs else [])]
            work = 0.0
            for phase in phases:
                speed = phase.train.model_dump(exclude={"learning_rate", "weight_decay"})
                key = digest(phase.experiment() | {"data": None, "scoring": None, "train": speed})
                if key not in timings:
                    print(f"Timing {config.backbone} with {config.method}", file=sys.stderr)
                    seconds = self.sizes.typical_seconds(row.sets[0][0])
                    timings[key] = time_training(phase, seconds, row.sounds, cores)
                work += self._training_seconds(row, phase, timing := timings[key])
            # Only the first timing has paid for compiling, which every run does again.
            start = max(timing.start_seconds for timing in timings.values())
            testing = self._heard_seconds(config, row.sets[-1][0]) * timing.forward_share
            each += [2 * process_seconds + start + work + testing] * count
        missing = {name for name, *_ in self._missing_archives()}
        features = sum(self.sizes.of(name).seconds for name in missing) * timing.feature_share
        seconds = max(sum(each) / at_once, *each) + features + (2 + len(missing)) * process_seconds
        peak = f"{_amount(max(one.peak_bytes for one in timings.values()))} for a run"
        if on_gpu := max(one.peak_gpu_bytes for one in timings.values()):
            peak += f", and {_amount(on_gpu)} on its GPU"
        hours = f"{seconds / 3600:,.{0 if seconds > 36_000 else 1 if seconds > 3600 else 3}f} hours"
        minutes = f" ({seconds / 60:.1f} minutes)" if seconds <= 3600 else ""
        taught = any(self.plan.rows[n].network.distillation.teachers for n in self.left)
        without = ", without the teachers' own time" * taught
        return {
            "Peak memory": peak,
            "Time": f"{hours}{minutes} on this machine, {at_once} at a time{without}",
        }

    def _training_seconds(self, row: PlannedRow, config: RunConfig, timing: "Timing") -> float:
        train, taught = config.train, config.distillation
        examples = self.sizes.examples(config.data, train.max_per_label, config.label_table)
        steps = train.steps_in(train.epochs, examples) + train.final_steps
        validated = [name for name, _ in row.sets[1:-1] if name not in row.without_labels]
        passes = 1 if timing.caches_outputs else train.epochs + 1
        audio = passes * sum(self._heard_seconds(config, name) for name in validated)
        audio += timing.caches_outputs * examples * self.sizes.typical_seconds(row.sets[0][0])
        larger = 1 + taught.unlabelled_ratio * bool(taught.unlabelled)
        return steps * larger * timing.step_seconds + audio * timing.forward_share

    def _heard_seconds(self, config: RunConfig, name: str) -> float:
        each = TASKS[config.task].test_work(config, self.sizes.typical_seconds(name))
        return each * self.sizes.of(name).utterances


def gpu_megabytes(plan: Plan) -> int:
    """A generous guess at what the largest run needs of a card, or 0 if there is no telling."""
    sizes, values = CorpusSizes(plan.corpus_dir, ""), []
    for row in plan.rows:
        if row.network.distillation.teachers or row.classes:
            return 0
        for phase in (row.network, row.network.fine_tuning()):
            seconds = phase.augment.crop_seconds or sizes.typical_seconds(row.sets[0][0])
            values.append(row.parameters + row.activations * seconds * phase.train.batch_size)
    return GPU_BASE_MEGABYTES + math.ceil(GPU_COPIES * 4 * max(values) / 2**20)


def planned_runs(plan: Plan) -> list[tuple[int, Path, str]]:
    """Each run's row, folder and state. Without features, no earlier run can be matched."""
    try:
        known = all(any(one.is_current() for one in own) for own in plan.stores().values())
        runs = sorted(assign_runs(plan, claim=False), key=lambda one: one.row) if known else []
    except UserError:
        runs = []
    return [(one.row, one.run.path, _state(one.run)) for one in runs] or [
        (index, plan.exp_dir / row.name / f"seed{seed}", "planned")
        for index, row in enumerate(plan.rows)
        for seed in plan.seeds
    ]


def dry_run(plan: Plan, account: list[str]) -> str:
    lines = [f"{plan.shown(path)}  {state}" for _, path, state in planned_runs(plan)]
    adapted = f", and {len(plan.adapted) * len(plan.seeds)} adapted copies" * bool(plan.adapted)
    return "\n".join([*lines, *account, f"{len(lines)} runs on {plan.corpus}{adapted}"])


def _state(run: Run) -> str:
    if run.is_being_replaced:
        return "to resume"
    if run.model.exists() or run.results.exists():
        return "finished"
    return "to resume" if run.checkpoint.exists() else "to train"


def _free(path: Path) -> int:
    return shutil.disk_usage(
        next(one for one in [path, *path.absolute().parents] if one.exists())
    ).free


def _amount(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e8 else f"{math.ceil(size / 1e6)} MB"
