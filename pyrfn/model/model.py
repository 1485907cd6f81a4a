"""A front end and a backbone, with all that is needed to rebuild them from one file."""

import binascii
import hashlib
import math
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from pyrfn import migrations
from pyrfn.config import RunConfig
from pyrfn.data.batches import MAX_EXAMPLE_SECONDS
from pyrfn.data.config import FeatureConfig
from pyrfn.data.corrections import CORRECTIONS, Correction
from pyrfn.data.datadir import DataDir
from pyrfn.data.frontend import Frontend
from pyrfn.data.ledger import Hearing, Ledger
from pyrfn.data.signatures import probe_sound
from pyrfn.errors import UserError
from pyrfn.model.backbones.base import Backbone, InputShape
from pyrfn.model.closed import Closed
from pyrfn.model.layers.specaugment import SpecAugment
from pyrfn.model.methods.base import Method
from pyrfn.model.methods.network import assemble, refusal_by
from pyrfn.model.methods.registry import create_methods
from pyrfn.model.pretrained import Encoder
from pyrfn.model.pretrained.cache import OutputCache
from pyrfn.model.tensor_files import load_tensors, save_tensors
from pyrfn.plugins import PRETRAINED, is_pretrained
from pyrfn.runs import Run
from pyrfn.settings import Layer

FORMAT_VERSION = 1


def methods_of(config: RunConfig) -> dict[str, Method]:
    return create_methods(config.method, Layer(config.methods))


def front_end_of(config: RunConfig, methods: Mapping[str, Method]) -> FeatureConfig:
    features = config.features
    for name, method in methods.items():
        with refusal_by(name, f"{features.kind} features"):
            features = method.front_end(features)
    return features


def encoder_window(config: RunConfig, frames: int) -> int | None:
    """The one length at which an encoder hears all audio: that of its last training examples.

    Its statistics over time depend on the length, through its positions, and the head knows one.
    """
    if not (is_pretrained(config.backbone) and config.backbone_options["windows"]):
        return None
    features, crop = config.features, config.fine_tune.epochs and config.fine_tune.crop_seconds
    return features.frames(features.samples(crop)) if crop else frames


def windows_of(features: Tensor, window: int) -> Tensor:
    """(N, 1, bins, frames) → (count, N, 1, bins, window), spread evenly from end to end."""
    frames = features.shape[3]
    count = (frames + window - 1) // window
    spare, gaps = torch.sym_max(frames - window, 0), torch.sym_max(count - 1, 1)
    starts = torch.arange(count) * torch.full((), spare) // torch.full((), gaps)
    steps = (starts[:, None] + torch.arange(window)) % torch.full((), frames)  # repeats a short one
    return features[..., steps].permute(3, 0, 1, 2, 4)


class Model(nn.Module):
    """Waveforms in; logits in the order of `labels`, or an embedding, out.

    Args:
        domains: those seen in training.
        frames: the length of a training example.

    Attributes:
        outside_data: what it has learned from besides its training set, in words.
        bands: those of the audio that it has heard, `wide` or `telephone`. Empty if not known.
        ledger: all that it has heard, but for a calibration, which keeps its own.
    """

    def __init__(
        self, config: RunConfig, labels: Sequence[str], domains: Sequence[str], frames: int
    ) -> None:
        super().__init__()
        self.config = config
        self.labels = list(labels)
        self.domains = list(domains)
        self.frames = frames
        self.window = encoder_window(config, frames)
        name = config.backbone
        self.outside_data = [PRETRAINED.get(name, name)] if is_pretrained(name) else []
        self.ledger = Ledger((Hearing("training", tuple(domains)),))
        self.bands: list[str] = []
        self.methods = methods_of(config)
        self.frontend = Frontend(front_end_of(config, self.methods))
        self.outputs = "embeddings" if config.verifies else "logits"
        self.backbone = assemble(
            config.backbone,
            config.backbone_options,
            self.methods,
            config.verification.embedding_size if config.verifies else len(labels),
            InputShape(self.frontend.config.num_bins, frames),
            config.sites,
            len(domains),
            input_norm=config.input_norm,
            outputs_are_logits=not config.verifies,
        )
        if config.augment.specaugment.masks:
            self._add_masks()

    def _add_masks(self) -> None:
        masks, features = self.config.augment.specaugment, self.frontend.config
        sizes, site = masks.model_dump(exclude={"fill"}), self.backbone.site(0)
        if features.kind == "waveform":
            raise UserError("SpecAugment needs a spectrogram; set augment.specaugment.masks=0")
        if masks.fill == "zero":
            site.append(SpecAugment(**sizes))  # last, so as not to disturb RFN's statistics
        elif features.kind == "mfcc":
            raise UserError("MFCCs have no bands to silence; set augment.specaugment.fill=zero")
        else:
            silence = 0 if features.kind == "mel" else math.log(features.log_offset)
            site.insert(0, SpecAugment(**sizes, value=silence))

    def forward(self, waveforms: Tensor) -> Tensor:
        """(N, samples) → (N, outputs)."""
        return self.from_features(self.frontend(waveforms))

    def from_features(self, features: Tensor) -> Tensor:
        """(N, 1, bins, frames) of any length: too short is repeated, too long seen by windows."""
        return self._by_windows(self.backbone, features)

    def pooled(self, features: Tensor) -> Tensor:
        """As `from_features`, but what the head is given: (N, embedding size)."""
        return self._by_windows(self.backbone.embed, features)

    def outputs_and_pooled(self, features: Tensor) -> Tensor:
        """Those of `from_features` and `pooled`, side by side."""
        backbone = self.backbone
        if type(backbone).forward is not Backbone.forward:  # it may not pool and then classify
            return torch.cat([self.from_features(features), self.pooled(features).flatten(1)], 1)

        def both(window: Tensor) -> Tensor:
            return torch.cat([x.flatten(1) for x in backbone.outputs_and_embedding(window)], 1)

        return self._by_windows(both, features)

    @property
    def spare_frames(self) -> int:
        """So many are dropped: 30 s have 3,001 centred frames, and Whisper takes 3,000."""
        is_whole = isinstance(self.backbone, Encoder) and not self.window
        return int(is_whole and self.frontend.config.margin_samples > 0)

    def _by_windows(self, network: Callable[[Tensor], Tensor], features: Tensor) -> Tensor:
        frames, config = features.shape[3], self.frontend.config
        most = config.frames(config.samples(MAX_EXAMPLE_SECONDS))
        if self.window:
            groups = windows_of(features, self.window).split(max(most // self.window, 1))
            joined = torch.cat([network(group.flatten(0, 1)) for group in groups])
            return joined.unflatten(0, (-1, len(features))).mean(0)
        shortest = self.backbone.min_frames or self.frames
        window = self.backbone.max_frames or most
        if frames == window + self.spare_frames:
            return network(features[..., :window])
        if frames < shortest:
            return network(features[..., torch.arange(shortest) % frames])
        starts = torch.linspace(0, max(frames - window, 0), math.ceil(frames / window)).long()
        outputs = [network(features[..., start : start + window]) for start in starts.tolist()]
        return torch.stack(outputs).mean(0)

    def sharing_outputs(self, data: DataDir) -> AbstractContextManager[None]:
        """Within it, a cached encoder takes and leaves its outputs in this directory's archives."""
        cache, archives = self.encoder_cache, data.path / "archives"
        return cache.shared_in(archives) if cache and archives.is_dir() else nullcontext()

    def cache_outputs(self) -> None:
        """For a finished model. Other runs have the same encoder unless this one has trained it."""
        is_stock = self.config.train.freeze in ("auto", "all") and not self.config.fine_tune.epochs
        if is_stock and isinstance(self.backbone, Encoder):
            self.backbone.cache_outputs()

    @property
    def encoder_cache(self) -> OutputCache | None:
        return self.backbone.cache if isinstance(self.backbone, Encoder) else None

    @property
    def is_closed(self) -> bool:
        return isinstance(self.backbone, Closed)

    def require_layers(self, purpose: str) -> None:
        if self.is_closed:
            raise UserError(
                f"{self.config.backbone} is a closed model, whose layers pyrfn cannot reach, so it "
                f"cannot {purpose}"
            )

    def correct_with(self, correction: Correction) -> None:
        """Before all else at the input, where export and detection find it too."""
        self.backbone.site(0).insert(0, correction)

    def of_domains(self, run: Run) -> dict[str, "Model"]:
        """The models that `pyrfn adapt` made of this one, if it took the domains apart."""
        trusted, device = self.config.import_paths(), self.frontend.window.device
        runs = run.domain_runs().items()
        return {name: Model.load(own.path, trust_code=trusted).to(device) for name, own in runs}

    def fingerprint(self) -> str:
        """Of the weights, so that what was made with one model is never used with another."""
        found = hashlib.sha256()
        for _, tensor in sorted(self.backbone.state_dict().items()):
            wide = tensor if tensor.dtype == torch.uint8 else tensor.double()
            found.update(wide.cpu().numpy().tobytes())
        return found.hexdigest()[:16]

    def signature(self) -> list[float]:
        """Its outputs for a fixed sound. With the same weights, any other setting shows in them."""
        with torch.no_grad(), self._uncached():
            sound = torch.from_numpy(probe_sound(self.frontend.config.sample_rate, 1.5).samples)
            return self(sound[None].to(self.frontend.window.device))[0].tolist()

    def count_parameters(self) -> int:
        return sum(parameter.numel() for parameter in self.backbone.parameters())

    def count_macs(self, frames: int) -> int:
        """Multiply-accumulates in the convolutions and matrix products, for one clip."""
        from torch.utils.flop_counter import FlopCounterMode  # slow to import

        features = self.frontend.window.new_zeros(1, 1, self.frontend.config.num_bins, frames)
        with torch.no_grad(), self._uncached(), FlopCounterMode(display=False) as counter:
            self.from_features(features)
        return counter.get_total_flops() // 2

    def count_activations(self) -> int:
        """The values that its layers put out for one example, which training has to keep."""
        sizes: list[int] = []

        def note(_layer: nn.Module, _inputs: object, output: object) -> None:
            sizes.append(output.numel() if isinstance(output, Tensor) else 0)

        with ExitStack() as hooks, torch.no_grad(), self._uncached():
            for layer in (one for one in self.backbone.modules() if not [*one.children()]):
                hooks.enter_context(layer.register_forward_hook(note))
            self.backbone(
                self.frontend.window.new_zeros(1, 1, self.frontend.config.num_bins, self.frames)
            )
        return sum(sizes)

    def _uncached(self) -> AbstractContextManager[None]:
        return self.backbone.uncached() if isinstance(self.backbone, Encoder) else nullcontext()

    def count_dcase_macs(self) -> int | None:
        """For one second. DCASE adds two for each channel of a batch norm, whatever its map."""
        if self.is_closed:
            return None
        norms = (
            m for m in self.backbone.modules() if isinstance(m, nn.BatchNorm1d | nn.BatchNorm2d)
        )
        second = self.frontend.config.frames(self.frontend.config.sample_rate)
        return self.count_macs(second) + sum(p.numel() for m in norms for p in m.parameters())

    def facts(self, frames: int) -> dict[str, Any]:
        """What `results.json` says of the model, for a clip of this length."""
        outside = {"outside_data": self.outside_data} if self.outside_data else {}
        macs = None if self.is_closed else self.count_macs(frames)
        return {"parameters": self.count_parameters() or None, "macs": macs, **outside}

    def save(self, path: Path) -> None:
        record = {
            "config": self.config.model_dump(),
            "labels": self.labels,
            "domains": self.domains,
            "frames": self.frames,
            "outside_data": self.outside_data,
            "ledger": self.ledger.record(),
            "bands": self.bands,
        }
        if isinstance(first := next(iter(self.backbone.site(0)), None), Correction):
            record["correction"] = first.name
        save_tensors(path, FORMAT_VERSION, self.backbone.state_dict(), record)

    @classmethod
    def load(cls, run_dir: str | Path, *, trust_code: bool | Sequence[str] = False) -> Self:
        """A finished run's model, in evaluation mode, on the CPU.

        Args:
            trust_code: allow importing the user's classes that the run names: any, or these.
        """
        path = Run(Path(run_dir)).model
        if not path.is_file():
            raise UserError(f"{path}: no such file; name a finished run, exp/<corpus>/<name>/seed0")
        weights, record = load_tensors(path, FORMAT_VERSION)
        try:
            stored = migrations.completed(record["config"])
            config = RunConfig.from_layer(Layer(stored, {(): str(path)}))
            if trust_code is not True and set(config.import_paths()) - set(trust_code or []):
                raise UserError(
                    f"{path}: loading it would import {', '.join(config.import_paths())}; "
                    "if you trust that code, pass --trust-code"
                )
            model = cls(config, record["labels"], record["domains"], record["frames"])
            model.outside_data = record.get("outside_data", [])
            model.bands = record.get("bands", [])
            model.ledger = migrations.model_ledger(Run(Path(run_dir)), record)
            if "correction" in record:
                model.correct_with(CORRECTIONS[record["correction"]](model.frontend.config))
            model.backbone.load_state_dict(weights)
        except (KeyError, RuntimeError, binascii.Error, zlib.error) as error:
            detail = " ".join(str(error).split())[:200]
            raise UserError(f"{path}: does not fit the network it describes: {detail}") from None
        return model.eval()
