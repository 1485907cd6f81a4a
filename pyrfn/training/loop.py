"""The one training loop, for every task, backbone and method."""

import logging
import math
import time
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pyrfn.config import RunConfig
from pyrfn.cores import usable_cores
from pyrfn.data.balance import BALANCE, imbalance
from pyrfn.data.batches import Batch, BatchOrder, TrainingSet
from pyrfn.data.datadir import DataDir
from pyrfn.durations import rough_duration
from pyrfn.errors import DIVERGED, UserError
from pyrfn.files import write_record
from pyrfn.model.cpu.native import compiled_kernels
from pyrfn.model.device import choose_precision, find_device, flushing_denormals, gpu_algorithms
from pyrfn.model.model import Model
from pyrfn.model.pretrained import Encoder
from pyrfn.runs import HISTORY_VERSION, Run
from pyrfn.tasks import task_of
from pyrfn.tasks.base import Validated
from pyrfn.training.checkpoint import History, load_checkpoint, save_checkpoint
from pyrfn.training.freezing import Frozen, frozen_parts
from pyrfn.training.hard_negatives import is_time_to_search, keep_hardest
from pyrfn.training.loader import Loader
from pyrfn.training.objective import Criterion, Objective
from pyrfn.training.optimiser import build_optimiser, learning_rate, set_learning_rate
from pyrfn.training.preprocess import Preprocessor
from pyrfn.training.replay import Replay
from pyrfn.training.sampling import batches_of_epoch
from pyrfn.training.sets import open_training_set as open_training_set
from pyrfn.training.sets import open_unlabelled
from pyrfn.training.teachers import Lessons, Teachers
from pyrfn.training.team import Team
from pyrfn.training.transfer import require_classes, start_from
from pyrfn.training.validation import sets_final_weights
from pyrfn.version import __version__

PROGRESS_SECONDS = 30
NORM_STEPS = 60  # at the usual momentum of 0.1, 0.2% of the old statistics remains
PACE_EPOCHS = 10  # the time left follows so many of the latest

log = logging.getLogger(__name__)


class Trainer:
    """Epochs are counted from 0 through `train.epochs`, any final phase and any fine-tuning.

    Args:
        timing_only: a pretrained encoder keeps its random weights, which spares the download.

    Attributes:
        phase: the settings in force, which fine-tuning replaces.
    """

    def __init__(
        self,
        config: RunConfig,
        data: TrainingSet,
        team: Team | None = None,
        *,
        timing_only: bool = False,
    ) -> None:
        task = task_of(config)
        if len(data.labels) < 2:
            raise UserError(f"{data.store.data.path}: training needs two {task.label_noun} or more")
        self.config = config
        # The final phase, if there is one, is checkpointed and logged as one more epoch.
        self.first_epochs = config.train.epochs + bool(config.train.final_steps)
        self.team = team or Team()
        self.device = find_device(config.runtime.device)
        self.precision = choose_precision(config.train.precision, self.device)
        self.runtime = config.runtime.within(usable_cores())
        torch.set_num_threads(self.runtime.threads)
        self.teachers = Teachers(config.distillation.teachers, data.labels).to(self.device)
        self._unlabelled = open_unlabelled(config, data)
        self._stored_logits = []
        if self.teachers.models and not config.teaches_live:
            sets = (data, self._unlabelled) if self._unlabelled else (data,)
            self._stored_logits = [self.teachers.logits_of(one) for one in sets]
        torch.manual_seed(config.seed)

        self.model = Model(config, data.labels, data.domains, data.frames)
        if config.is_borrowed and not config.verifies:
            require_classes(Path(str(config.init_from)), data.labels)
        if config.init_from:
            log.info(start_from(self.model, Path(config.init_from)))
        elif isinstance(self.model.backbone, Encoder) and not timing_only:
            self.model.backbone.load_pretrained()
        self.task = Criterion(task.loss(config, len(data.labels)))
        self.methods = list(self.model.methods.values())
        for method in self.methods:
            method.fit(self.model.backbone, data)

        self.modules = Objective(self.model, self.task).to(self.device).train()
        may_skip = bool(config.import_paths() or frozen_parts(config, self.model.backbone))
        self.objective = self.team.join(self.modules, may_skip_parameters=may_skip)
        groups = [
            g for method in self.methods for g in method.parameter_groups(self.model.backbone)
        ]
        self.optimiser = build_optimiser(self.modules.parameters(), groups, config.train)
        self._epochs_run = 0  # by this process, not counting the present one
        self._begin(config, data)

    def _begin(self, phase: RunConfig, data: TrainingSet) -> None:
        """Set up what is frozen in a phase, and how its batches are made."""
        self.phase, self.data = phase, data
        self._frozen = Frozen(phase, self.model, data)
        live = self.teachers if phase.teaches_live else None
        self.preprocess = Preprocessor(phase.augment, data, self.methods, self.model.frontend, live)
        self.preprocess.to(self.device)
        if (negatives := self.preprocess.negatives) and phase.augment.negatives.hard_share:
            negatives.hard = self.modules.hard
        sets = [data, self._unlabelled.recut(data.seconds)] if self._unlabelled else [data]
        lessons = Lessons(sets, phase.distillation.unlabelled_ratio, self._stored_logits)
        # Copying from memory takes less time than handing a batch from one process to another.
        needs_no_workers = data.stays_in_memory and phase.runtime.loader_workers is None
        self.loader = Loader(
            lessons if self.teachers.models else data,
            0 if needs_no_workers else self.runtime.workers,
            pin_memory=self.device.type == "cuda",
        )
        # A user's class or an encoder may decide in Python, at each step, what to compute.
        is_fixed = not (phase.import_paths() or live or isinstance(self.model.backbone, Encoder))
        self.replay = None
        wanted = self.runtime.cuda_graphs and self.device.type == "cuda"
        if wanted and self.team.size == 1 and is_fixed:
            self.replay = Replay(self._backward, self.modules.parameters())

    @property
    def caches_outputs(self) -> bool:
        return bool(self.model.encoder_cache and self.model.encoder_cache.in_training)

    def fit(self, run: Run, validation: DataDir | None = None) -> None:
        config, data = self.config, self.data
        log.info(
            f"{config.backbone} with {config.method}, seed {config.seed}: "
            f"{self.model.count_parameters():,} parameters, {len(data)} utterances, "
            f"{len(data.labels)} {task_of(self.config).label_noun}, {len(data.domains)} domains; "
            f"on {self.device} in {self.precision} and {self.runtime.threads} CPU "
            f"thread{'s' * (self.runtime.threads > 1)}, "
            f"with pyrfn {__version__} and torch {torch.__version__}"
        )
        if self.team.size > 1:
            log.info(f"{self.team.size} processes share each batch of {config.train.batch_size}")
        if held := self._frozen.parameters:
            cached = "; their outputs are computed once" * self.caches_outputs
            log.info(f"{sum(p.numel() for p in held):,} parameters are frozen{cached}")
        if count := len(self.teachers.models):
            more = (
                f", with {len(self._unlabelled)} unlabelled utterances" if self._unlabelled else ""
            )
            log.info(f"learning from {count} teacher{'s' * (count > 1)}{more}")
        uneven = imbalance(data.label_counts()) if self.model.outputs == "logits" else None
        if uneven and not config.train.is_balanced:
            log.warning(f"{uneven} {BALANCE}")
        history: History = []
        if run.checkpoint.exists():
            history = load_checkpoint(run.checkpoint, self.modules, self.optimiser)
            log.info(f"resuming after epoch {len(history)}")
        saved = time.monotonic()
        leads = self.team.leads
        board = open_board(run, len(history)) if config.runtime.tensorboard and leads else None
        epochs = self.first_epochs + config.fine_tune.epochs
        for epoch in range(len(history), epochs):
            if epoch >= self.first_epochs and self.phase is config:
                self._begin_fine_tuning(resumed=epoch > self.first_epochs)
            self._search_negatives(epoch)
            with self.model.sharing_outputs(data.store.data):
                history.append(self.epoch(epoch))
            self.modules.add_to_average(epoch + 1, self.first_epochs)
            validated = ""
            if validation:  # in every process, so that all of them choose the same weights
                found = self._validate_epoch(validation, epoch + 1, epochs)
                history[-1] |= {"validation": found.figure, "validation_loss": found.loss}
                validated = f"validation {task_of(config).metric} {found.figure:.1f}%, "
            if board:
                for name, value in history[-1].items():
                    if name != "epoch":
                        board.add_scalar(name, value, epoch + 1)
                board.flush()
            if leads and time.monotonic() - saved >= config.runtime.checkpoint_seconds:
                save_checkpoint(run.checkpoint, self.modules, self.optimiser, history)
                saved = time.monotonic()
            left, self._epochs_run = self._left_after(history), self._epochs_run + 1
            log.info(
                "{name}: loss {loss:.4f}, rate {rate:.2g}, compute {compute_seconds:.1f} s, "
                "data wait {data_seconds:.1f} s, {validated}{left} left".format(
                    name=self._name(epoch),
                    validated=validated,
                    left=left,
                    **history[-1],
                )
            )
        if board:
            board.close()
        kept = self._finish(validation, epochs)
        if leads:
            write_record(run.history, HISTORY_VERSION, {"epochs": history, **kept})
            self.model.save(run.model)
            run.checkpoint.unlink(missing_ok=True)

    def _search_negatives(self, epoch: int) -> None:
        """The searches together take about a fifth as long as training does."""
        settings, negatives = self.config.train, self.preprocess.negatives
        if negatives and negatives.config.hard_share and is_time_to_search(epoch, settings.epochs):
            most = settings.steps_in(settings.epochs, len(self.data)) * settings.batch_size // 4
            log.info(keep_hardest(self.model.eval(), negatives, most + 1, self._seed(epoch)))
            self._frozen.set_training()

    def _begin_fine_tuning(self, *, resumed: bool) -> None:
        if not resumed:
            self.modules.end_first_phase()
            self.optimiser.state.clear()
        self._frozen.release()
        phase = self.config.fine_tuning()
        self._begin(phase, self.data.recut(phase.augment.crop_seconds))

    @flushing_denormals()
    def step(self, batch: Batch, rate: float) -> Tensor:
        """One update. Returns the loss without reading it, which would stall a GPU."""
        batch = batch.to(self.device)
        with self._algorithms():
            # A schedule may change the loss's settings, which it prints.
            loss = self.replay(batch, repr(self.task)) if self.replay else self._backward(batch)
        set_learning_rate(self.optimiser, rate)
        self.optimiser.step()
        with torch.no_grad():
            for method in self.methods:
                method.after_step(self.model.backbone)
        return loss

    def _algorithms(self) -> AbstractContextManager[None]:
        if self.device.type != "cuda":
            return nullcontext()
        # A user's class may need an operation that cannot repeat.
        strict = isinstance(self.model.backbone, Encoder) and not self.phase.import_paths()
        return gpu_algorithms(repeatable=self.runtime.repeatable, strict=strict)

    def _backward(self, batch: Batch) -> Tensor:
        """The loss of a batch as it was read. Its gradients are left in the parameters."""
        batch = self.preprocess(batch)
        mixed = torch.autocast(self.device.type, torch.bfloat16, self.precision == "bfloat16")
        with mixed, compiled_kernels(self.config.runtime.compiled_kernels):
            # Gradients are averaged over processes, whose shares may be unequal.
            loss = self.objective(batch) * (batch.share * self.team.size)
        self.optimiser.zero_grad()
        # Naming the parameters spares a gradient for the features, where a method has tracked them.
        loss.backward(inputs=[p for p in self.modules.parameters() if p.requires_grad])
        return loss.detach()

    def _validate(self, data: DataDir) -> Validated:
        with self.model.sharing_outputs(data):
            found = task_of(self.model.config).validate(self.model.eval(), data)
        self._frozen.set_training()
        return found

    @torch.no_grad()
    def _validate_epoch(self, data: DataDir, epoch: int, epochs: int) -> Validated:
        found = self._validate(data)
        if self.modules.best:
            self.modules.best.offer(self.model.backbone, found, epoch)
        for method in self.methods:
            method.after_validation(self.model.backbone, found.loss, epoch / epochs)
        return found

    @torch.no_grad()
    def _finish(self, validation: DataDir | None, epochs: int) -> dict[str, Any]:
        """Settle the final weights. Returns what the history says of them."""
        backbone, kept = self.model.backbone, dict[str, Any]()
        if self.config.fine_tune.epochs:
            self._frozen.release()  # of a run that has resumed after its last epoch
            self.modules.end_fine_tuning()
        else:
            self.modules.end_first_phase()
        if self.modules.best:
            kept["epoch"] = int(self.modules.best.epoch)
            log.info(f"keeping the weights of epoch {kept['epoch']}")
        if isinstance(backbone, Encoder):
            kept["layer_weights"] = backbone.layer_weights()
        if sets_final_weights(self.methods):
            for method in self.methods:
                method.finish(backbone)
            self._measure_norms(epochs)
        kept |= self._validate(validation)._asdict() if validation else {}
        return {"kept": kept} if kept else {}

    def _measure_norms(self, epoch: int) -> None:
        """Pass batches through the network until its running statistics suit its weights."""
        if any("running_" in name for name, _ in self.model.backbone.named_buffers()):
            requests = self.data.sampled(
                self.config.train.batch_size, NORM_STEPS, self._seed(epoch)
            )
            for batch in self.loader.read([self.team.share(request) for request in requests]):
                self.model.backbone(self.preprocess(batch.to(self.device)).inputs)

    def _seed(self, epoch: int) -> np.random.Generator:
        chance = np.random.default_rng([self.config.seed, epoch])
        torch.manual_seed(int(chance.integers(2**63)) + self.team.rank)
        return chance

    def _name(self, epoch: int) -> str:
        epochs = self.config.train.epochs
        if epoch >= self.first_epochs:
            return f"fine-tuning {epoch - self.first_epochs + 1}/{self.config.fine_tune.epochs}"
        return f"epoch {epoch + 1}/{epochs}" if epoch < epochs else "final phase"

    def _time_left(self, epoch: int, done: float, epoch_seconds: float) -> str:
        """With the fraction `done` of this epoch behind, if a whole one takes so long."""
        settings, epoch = self.phase.train, self._in_phase(epoch)
        epochs = 1 - done
        only_slow_one = self.caches_outputs and self._epochs_run == 0
        if epoch < settings.epochs and not only_slow_one:
            final_phase = settings.final_steps / settings.steps_in(1, len(self.data))
            epochs += settings.epochs - epoch - 1 + final_phase
        return rough_duration(epochs * epoch_seconds)

    def _in_phase(self, epoch: int) -> int:
        return epoch if self.phase is self.config else epoch - self.first_epochs

    def _left_after(self, history: History) -> str:
        latest = history[-min(PACE_EPOCHS, self._in_phase(len(history))) :]
        seconds = [one["compute_seconds"] + one["data_seconds"] for one in latest]
        return self._time_left(len(history) - 1, 1, float(np.median(seconds)))

    def _steps(
        self, epoch: int, chance: np.random.Generator
    ) -> tuple[list[BatchOrder], list[float]]:
        """An epoch's batches, and the learning rate for each."""
        settings, epoch = self.phase.train, self._in_phase(epoch)
        by_domain = any(method.wants_equal_domains() for method in self.methods)
        requests = batches_of_epoch(settings, self.data, epoch, chance, self.team.size, by_domain)
        if epoch == settings.epochs:
            return requests, [settings.final_learning_rate] * len(requests)
        steps = len(requests)
        return requests, [learning_rate(settings, epoch * steps + n, steps) for n in range(steps)]

    def epoch(self, epoch: int) -> dict[str, Any]:
        team = self.team
        requests, rates = self._steps(epoch, self._seed(epoch))
        if (size := len(requests[0].indices)) < team.size:
            raise UserError(f"{team.size} processes cannot share a batch of {size}; use fewer")
        batches = self.loader.read([team.share(request) for request in requests])
        total, waited = torch.zeros((), device=self.device), 0.0
        started = reported = asked = time.perf_counter()
        for index, batch in enumerate(batches):
            waited += time.perf_counter() - asked
            epochs_done = self._in_phase(epoch) + index / len(requests)
            progress = epochs_done / self.phase.train.epochs
            task_of(self.model.config).schedule_loss(self.task.loss, self.phase, progress)
            total += self.step(batch, rates[index])
            asked = time.perf_counter()
            if asked - reported > PROGRESS_SECONDS:
                done = (index + 1) / len(requests)
                log.info(
                    f"{self._name(epoch)}: step {index + 1}/{len(requests)}, "
                    f"loss {total.item() / (index + 1):.4f}, "
                    f"{self._time_left(epoch, done, (asked - started) / done)} left"
                )
                reported = asked
        loss = team.mean(total).item() / len(requests)
        if not math.isfinite(loss):
            raise UserError(
                f"the loss is {loss} in epoch {epoch + 1}, so {DIVERGED}; lower "
                f"{'train' if self.phase is self.config else 'fine_tune'}.learning_rate"
            )
        return {
            "epoch": epoch + 1,
            "loss": loss,
            "rate": rates[-1],
            "compute_seconds": time.perf_counter() - started - waited,
            "data_seconds": waited,
        }


def open_board(run: Run, epochs_done: int) -> Any:
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError:
        raise UserError("runtime.tensorboard needs pyrfn's extra 'tensorboard'") from None
    return SummaryWriter(run.path / "tensorboard", purge_step=epochs_done + 1)
