"""What a plan will cost: the dry run's account, and a refusal where room is short."""

import math
import os
import shutil
import sys
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyrfn.config import RunConfig
from pyrfn.cores import usable_cores
from pyrfn.data.store import Store
from pyrfn.errors import UserError
from pyrfn.experiment.cells import Cell
from pyrfn.experiment.graph import Graph
from pyrfn.experiment.plan import Plan
from pyrfn.experiment.sizes import CorpusSizes
from pyrfn.files import digest
from pyrfn.runs import Run
from pyrfn.tasks import task_of

if TYPE_CHECKING:
    from pyrfn.training.timing import Timing

SHARED_MEMORY = Path("/dev/shm")
BATCHES_IN_FLIGHT = 3  # for each loader worker


class Cost:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.options, self.sizes = plan, plan.options, CorpusSizes(plan)
        self.runs = _states(plan)
        # The runs that are left to make, by the index of their cell.
        self.left = Counter(index for index, _, state in self.runs if state != "finished")
        self.networks = {
            n: plan.cells[n] for n in self.left if isinstance(plan.cells[n].config, RunConfig)
        }
        self.download = self.sizes.full if plan.options.download else None

    def dry_run(self, account: Sequence[str]) -> str:
        plan, lines = (
            self.plan,
            [f"{self.plan.shown(path)}  {state}" for _, path, state in self.runs],
        )
        copies = len({one.key("trial") for one in plan.cells if "adapt" in one.at}) * len(
            plan.seeds
        )
        adapted = f", and {copies} adapted copies" * bool(copies)
        return "\n".join([*lines, *account, f"{len(lines)} runs on {plan.options.corpus}{adapted}"])

    def account(self) -> list[str]:
        if not self.sizes.are_known:
            return ["The cost is unknown until the corpus is prepared; run --stop-stage 1 first."]
        need = f"{_amount(self._disk())} more, of {_amount(_free(self.options.work_dir))} free"
        lines = {
            "Download": _amount(self.download.download_bytes) if self.download else "none",
            "Disk": need,
        }
        if not all(cell.network.is_borrowed for cell in self.networks.values()):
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
        if self.options.local and SHARED_MEMORY.exists() and self.networks:
            need = max(map(self._shared, self.networks.values()))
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
        for index, cell in self.networks.items():
            tested = self.sizes.of(cell.test).utterances, self.sizes.trials(cell.test)
            outputs = task_of(cell.network).test_bytes(cell.network, *tested)
            total += self.left[index] * (4 * cell.needs.parameters + outputs)
        return total

    def _missing_archives(self) -> set[tuple[str, Any, bool]]:
        """Each one's data directory and front end, and whether it holds waveforms."""
        wanted: set[tuple[str, Any, bool]] = {
            (name, archives.features, waveforms)
            for cell in self.plan.cells
            for name, archives in cell.needs.sets
            for waveforms in {False, archives.waveforms}
        }
        data = self.plan.data
        return {
            (name, features, waveforms)
            for name, features, waveforms in wanted
            if name not in data or not Store(data[name], features, waveforms).is_current()
        }

    def _shared(self, cell: Cell) -> float:
        config, (name, archives) = cell.network, cell.needs.sets[0]
        own = config.features
        rate = own.sample_rate if archives.waveforms else own.values_per_second
        batches = BATCHES_IN_FLIGHT * config.runtime.workers
        seconds = batches and (config.augment.crop_seconds or self.sizes.typical_seconds(name))
        return 4 * rate * seconds * config.train.batch_size * batches

    def _at_once(self) -> int:
        runtime = self.plan.cells[0].network.runtime
        fits = self.options.nj if runtime.device == "cuda" else usable_cores()
        return max(min(self.options.nj, fits, self.left.total()), 1)

    def _timed(self) -> dict[str, str]:
        from pyrfn.training.timing import time_training

        process_seconds = time.process_time()  # what starting pyrfn with torch has taken
        timings: dict[str, Timing] = {}
        each: list[float] = []
        at_once = self._at_once()
        cores = max(usable_cores() // at_once, 1)
        for index, cell in self.networks.items():
            config, count = cell.network, self.left[index]
            if config.is_borrowed:
                continue
            phases = [config, *([config.fine_tuning()] if config.fine_tune.epochs else [])]
            work = 0.0
            for phase in phases:
                speed = phase.train.model_dump(exclude={"learning_rate", "weight_decay"})
                key = digest(phase.experiment() | {"data": None, "scoring": None, "train": speed})
                if key not in timings:
                    print(f"Timing {config.backbone} with {config.method}", file=sys.stderr)
                    seconds = self.sizes.typical_seconds(cell.train)
                    timings[key] = time_training(phase, seconds, cell.needs.sounds, cores)
                work += self._training_seconds(cell, phase, timing := timings[key])
            # Only the first timing has paid for compiling, which every run does again.
            start = max(timing.start_seconds for timing in timings.values())
            testing = self._heard_seconds(config, cell.test) * timing.forward_share
            each += [2 * process_seconds + start + work + testing] * count
        missing = {name for name, *_ in self._missing_archives()}
        features = sum(self.sizes.of(name).seconds for name in missing) * timing.feature_share
        seconds = max(sum(each) / at_once, *each) + features + (2 + len(missing)) * process_seconds
        peak = f"{_amount(max(one.peak_bytes for one in timings.values()))} for a run"
        if on_gpu := max(one.peak_gpu_bytes for one in timings.values()):
            peak += f", and {_amount(on_gpu)} on its GPU"
        hours = f"{seconds / 3600:,.{0 if seconds > 36_000 else 1 if seconds > 3600 else 3}f} hours"
        minutes = f" ({seconds / 60:.1f} minutes)" if seconds <= 3600 else ""
        taught = any(cell.network.distillation.teachers for cell in self.networks.values())
        without = ", without the teachers' own time" * taught
        return {
            "Peak memory": peak,
            "Time": f"{hours}{minutes} on this machine, {at_once} at a time{without}",
        }

    def _training_seconds(self, cell: Cell, config: RunConfig, timing: "Timing") -> float:
        train, taught = config.train, config.distillation
        examples = self.sizes.examples(config)
        steps = train.steps_in(train.epochs, examples) + train.final_steps
        validated = cell.labelled_sets[1:-1]
        passes = 1 if timing.caches_outputs else train.epochs + 1
        audio = passes * sum(self._heard_seconds(config, name) for name in validated)
        audio += timing.caches_outputs * examples * self.sizes.typical_seconds(cell.train)
        larger = 1 + taught.unlabelled_ratio * bool(taught.unlabelled)
        return steps * larger * timing.step_seconds + audio * timing.forward_share

    def _heard_seconds(self, config: RunConfig, name: str) -> float:
        each = task_of(config).test_work(config, self.sizes.typical_seconds(name))
        return each * self.sizes.of(name).utterances


def _states(plan: Plan) -> list[tuple[int, Path, str]]:
    """The index of each run's cell, its folder and its state. With --tune, of the trials alone."""
    cells = plan.trials or plan.with_seeds([cell for cell in plan.cells if "adapt" not in cell.at])
    indices = {cell.key(): index for index, cell in enumerate(plan.cells)}
    known = {}
    with suppress(UserError):  # before stage 1 there is no data to know an earlier run by
        graph = Graph(plan)
        known = {one.cell.key(): one.run for one in graph.trials or graph.runs}
    states = []
    for cell in cells:
        run = known.get(cell.key())
        path = run.path if run else plan.options.exp_dir / cell.name / f"seed{cell.seed}"
        states.append((indices[cell.key("seed")], path, _state(run) if run else "planned"))
    return sorted(states, key=lambda one: one[0])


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
