"""The one training loop, for every task, backbone and method."""

import logging
import math
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pyrfn import __version__
from pyrfn.data.balance import BALANCE, imbalance
from pyrfn.data.batches import Batch, Request, TrainingSet
from pyrfn.data.datadir import UNKNOWN, DataDir, in_domains
from pyrfn.data.store import Store
from pyrfn.durations import rough_duration
from pyrfn.errors import DIVERGED, UserError
from pyrfn.files import write_record
from pyrfn.methods.base import Method
from pyrfn.nn.cpu.native import compiled_kernels
from pyrfn.runs import HISTORY_VERSION, Run
from pyrfn.tasks import TASKS
from pyrfn.tasks.base import Validated
from pyrfn.training.checkpoint import History, load_checkpoint, save_checkpoint
from pyrfn.training.config import RunConfig
from pyrfn.training.device import choose_precision, find_device, flushing_denormals
from pyrfn.training.loader import Loader
from pyrfn.training.model import Model, front_end_of, methods_of
from pyrfn.training.optimiser import build_optimiser, learning_rate, set_learning_rate
from pyrfn.training.preprocess import Preprocessor, reads_waveforms
from pyrfn.training.team import Team
from pyrfn.training.transfer import start_from
from pyrfn.training.validation import BestEpoch, sets_final_weights

PROGRESS_SECONDS = 30
NORM_STEPS = 60  # at the usual momentum of 0.1, 0.2% of the old statistics remains
PACE_EPOCHS = 10  # the time left follows so many of the latest

log = logging.getLogger(__name__)


def open_training_set(config: RunConfig, corpus_dir: Path) -> TrainingSet:
    methods = methods_of(config)
    data = DataDir(corpus_dir / config.data.train_dir)
    waveforms = reads_waveforms(config.augment, methods.values())
    store = Store(data, front_end_of(config, methods), waveforms)
    ids = in_domains(data, config.data.train_domains, config.data.held_out_domains)
    made_up = [UNKNOWN] if config.augment.negatives.probability else []
    return TrainingSet(store, ids, config.label_table, config.augment.crop_seconds, made_up)


class Criterion(nn.Module):
    """A task's loss, in float32."""

    def __init__(self, loss: nn.Module) -> None:
        super().__init__()
        self.loss = loss

    def forward(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return self.loss(outputs.float(), labels)


class Objective(nn.Module):
    """All that is trained, as one module from a batch to its loss."""

    def __init__(self, model: Model, task: Criterion) -> None:
        super().__init__()
        methods = model.methods.values()
        self.model = model
        self.task = task
        self.helpers = nn.ModuleList(helper for method in methods for helper in method.helpers())
        self.best = BestEpoch(model.backbone) if model.config.train.keep == "best" else None
        self._loss = next((method for method in methods if method.overrides("loss")), Method()).loss

    def forward(self, batch: Batch) -> Tensor:
        return self._loss(self.model.backbone, batch, self.task)


class Trainer:
    def __init__(self, config: RunConfig, data: TrainingSet, team: Team | None = None) -> None:
        task = TASKS[config.task]
        if len(data.labels) < 2:
            raise UserError(f"{data.store.data.path}: training needs two {task.label_noun} or more")
        self.config = config
        self.data = data
        self.team = team or Team()
        self.device = find_device(config.runtime.device)
        self.precision = choose_precision(config.train.precision, self.device)
        torch.set_num_threads(config.runtime.threads)
        torch.manual_seed(config.seed)

        self.model = Model(config, data.labels, data.domains, data.frames)
        if config.init_from:
            log.info(start_from(self.model, Path(config.init_from)))
        self.task = Criterion(task.loss(config, len(data.labels)))
        self.methods = list(self.model.methods.values())
        for method in self.methods:
            method.fit(self.model.backbone, data)

        self.modules = Objective(self.model, self.task).to(self.device).train()
        own_code = bool(config.import_paths())
        self.objective = self.team.join(self.modules, may_skip_parameters=own_code)
        self.preprocess = Preprocessor(config.augment, data, self.methods, self.model.frontend)
        self.preprocess.to(self.device)
        groups = [
            g for method in self.methods for g in method.parameter_groups(self.model.backbone)
        ]
        self.optimiser = build_optimiser(self.modules.parameters(), groups, config.train)
        self.loader = Loader(data, config.runtime.workers, pin_memory=self.device.type == "cuda")

    def fit(self, run: Run, validation: DataDir | None = None) -> None:
        config, data = self.config, self.data
        log.info(
            f"{config.backbone} with {config.method}, seed {config.seed}: "
            f"{self.model.count_parameters():,} parameters, {len(data)} utterances, "
            f"{len(data.labels)} {self.model.task.label_noun}, {len(data.domains)} domains; "
            f"on {self.device} in {self.precision}, "
            f"with pyrfn {__version__} and torch {torch.__version__}"
        )
        if self.team.size > 1:
            log.info(f"{self.team.size} processes share each batch of {config.train.batch_size}")
        uneven = imbalance(data.label_counts()) if self.model.task.outputs == "logits" else None
        if uneven and config.train.sampling != "balanced":
            log.warning(f"{uneven} {BALANCE}")
        history: History = []
        if run.checkpoint.exists():
            history = load_checkpoint(run.checkpoint, self.modules, self.optimiser)
            log.info(f"resuming after epoch {len(history)}")
        saved = time.monotonic()
        leads = self.team.leads
        board = open_board(run, len(history)) if config.runtime.tensorboard and leads else None
        # The final phase, if there is one, is checkpointed and logged as one more epoch.
        epochs = config.train.epochs + bool(config.train.final_steps)
        for epoch in range(len(history), epochs):
            history.append(self.epoch(epoch))
            validated = ""
            if validation:  # in every process, so that all of them choose the same weights
                found = self._validate_epoch(validation, epoch + 1, epochs)
                history[-1] |= {"validation": found.figure, "validation_loss": found.loss}
                validated = f"validation {config.metric} {found.figure:.1f}%, "
            if board:
                for name, value in history[-1].items():
                    if name != "epoch":
                        board.add_scalar(name, value, epoch + 1)
                board.flush()
            if leads and time.monotonic() - saved >= config.runtime.checkpoint_seconds:
                save_checkpoint(run.checkpoint, self.modules, self.optimiser, history)
                saved = time.monotonic()
            log.info(
                "{name}: loss {loss:.4f}, rate {rate:.2g}, compute {compute_seconds:.1f} s, "
                "data wait {data_seconds:.1f} s, {validated}{left} left".format(
                    name=self._name(epoch),
                    validated=validated,
                    left=self._left_after(history),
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

    @flushing_denormals()
    def step(self, batch: Batch, rate: float) -> Tensor:
        """One update. Returns the loss without reading it, which would stall a GPU."""
        batch = self.preprocess(batch.to(self.device))
        mixed = torch.autocast(self.device.type, torch.bfloat16, self.precision == "bfloat16")
        with mixed, compiled_kernels(self.config.runtime.compiled_kernels):
            # Gradients are averaged over processes, whose shares may be unequal.
            loss = self.objective(batch) * (batch.share * self.team.size)
        self.optimiser.zero_grad()
        # Naming the parameters spares a gradient for the features, where a method has tracked them.
        loss.backward(inputs=[p for p in self.modules.parameters() if p.requires_grad])
        set_learning_rate(self.optimiser, rate)
        self.optimiser.step()
        with torch.no_grad():
            for method in self.methods:
                method.after_step(self.model.backbone)
        return loss.detach()

    def _validate(self, data: DataDir) -> Validated:
        found = self.model.task.validate(self.model.eval(), data)
        self.model.train()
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
        backbone, kept = self.model.backbone, {}
        if self.modules.best:
            kept["epoch"] = self.modules.best.restore(backbone)
            log.info(f"keeping the weights of epoch {kept['epoch']}")
        if sets_final_weights(self.methods):
            for method in self.methods:
                method.finish(backbone)
            self._measure_norms(epochs)
        return {"kept": kept | self._validate(validation)._asdict()} if validation else {}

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
        return f"epoch {epoch + 1}/{epochs}" if epoch < epochs else "final phase"

    def _time_left(self, epoch: int, done: float, epoch_seconds: float) -> str:
        """With the fraction `done` of this epoch behind, if a whole one takes so long."""
        settings = self.config.train
        epochs = 1 - done
        if epoch < settings.epochs:
            final_phase = settings.final_steps / math.ceil(len(self.data) / settings.batch_size)
            epochs += settings.epochs - epoch - 1 + final_phase
        return rough_duration(epochs * epoch_seconds)

    def _left_after(self, history: History) -> str:
        seconds = [one["compute_seconds"] + one["data_seconds"] for one in history[-PACE_EPOCHS:]]
        return self._time_left(len(history) - 1, 1, float(np.median(seconds)))

    def _steps(self, epoch: int, chance: np.random.Generator) -> tuple[list[Request], list[float]]:
        """An epoch's batches, and the learning rate for each."""
        settings, data = self.config.train, self.data
        draw = data.balanced if settings.sampling == "balanced" else data.sampled
        if epoch == settings.epochs:
            requests = draw(settings.batch_size, settings.final_steps, chance)
            return requests, [settings.final_learning_rate] * len(requests)
        if settings.distinct_labels:
            requests = data.distinct(settings.batch_size, chance, settings.max_per_label)
        elif settings.sampling == "shuffle":
            fewest = max(self.team.size, 2)  # one for each process, and two for batch norm
            requests = data.shuffled(settings.batch_size, chance, settings.max_per_label, fewest)
        else:
            steps = math.ceil(len(data) / settings.batch_size)
            requests = draw(settings.batch_size, steps, chance)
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
                f"the loss is {loss} in epoch {epoch + 1}, so {DIVERGED}; lower train.learning_rate"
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
