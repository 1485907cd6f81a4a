"""Figure 1's image panel: the same probes on a ResNet-18 trained on `<domain>/<class>/<image>`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from tqdm import tqdm

from pyrfn.analysis.probes import probe_all
from pyrfn.analysis.sampling import MAX_CLIPS
from pyrfn.analysis.statistics import IMAGE_AXES, collect_statistics
from pyrfn.errors import UserError

SUFFIXES = (".jpg", ".jpeg", ".png")
BATCH_SIZE = 32
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def probe_images(
    folder: Path, seed: int, epochs: int, size: int, weights: Path | None, device: torch.device
) -> list[dict[str, Any]]:
    """Train on all but a third of the images, or 2,000, and probe those."""
    files = [p for p in sorted(folder.glob("[!.]*/[!.]*/[!.]*")) if p.suffix.lower() in SUFFIXES]
    classes = sorted({file.parent.name for file in files})
    if len(classes) < 2 or len({file.parts[-3] for file in files}) < 2:
        raise UserError(f"{folder}: must hold <domain>/<class>/<image>, with two or more of each")
    torch.manual_seed(seed)
    files = [files[at] for at in torch.randperm(len(files))]
    count = min(len(files) // 3, MAX_CLIPS)
    held_out, training = files[:count], files[count:]
    network = _resnet18(len(classes), weights).to(device)

    steps = epochs * max(len(training) // BATCH_SIZE, 1)
    optimiser = torch.optim.SGD(network.parameters(), 0.01, momentum=0.9, weight_decay=5e-4)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, max(steps, 1))
    for _ in tqdm(range(steps), f"training, seed {seed}", delay=5, mininterval=5):
        batch = [training[at] for at in torch.randperm(len(training))[:BATCH_SIZE]]
        labels = torch.tensor([classes.index(file.parent.name) for file in batch], device=device)
        optimiser.zero_grad()
        cross_entropy(network(_read(batch, size).to(device)), labels).backward()
        optimiser.step()
        schedule.step()

    def stages(x: Tensor) -> Iterator[Tensor]:
        yield x
        x = network.maxpool(network.relu(network.bn1(network.conv1(x))))
        for stage in (network.layer1, network.layer2, network.layer3, network.layer4):
            yield (x := stage(x))

    network.eval()
    starts = range(0, count, BATCH_SIZE)
    batches = (_read(held_out[n : n + BATCH_SIZE], size).to(device) for n in starts)
    targets = {"domain": [f.parts[-3] for f in held_out], "class": [f.parts[-2] for f in held_out]}
    return probe_all(
        collect_statistics(stages, batches, IMAGE_AXES), targets, [*map(str, held_out)], seed
    )


def _resnet18(classes: int, weights: Path | None) -> Any:
    try:
        from torchvision.models import resnet18
    except ImportError:
        raise UserError(
            "the image panel needs torchvision: install pyrfn's extra 'images'"
        ) from None
    network = resnet18()
    network.fc = nn.Identity()
    if weights:
        try:
            stored = safetensors.torch.load(weights.read_bytes())
            network.load_state_dict({k: v for k, v in stored.items() if not k.startswith("fc.")})
        except (safetensors.SafetensorError, RuntimeError):
            raise UserError(
                f"{weights}: not a ResNet-18 in safetensors, with torchvision's names"
            ) from None
    network.fc = nn.Linear(512, classes)
    return network


def _read(files: Sequence[Path], size: int) -> Tensor:
    pixels = []
    for file in files:
        try:
            with Image.open(file) as image:
                pixels.append(np.asarray(image.convert("RGB").resize((size, size))))
        except (OSError, Image.DecompressionBombError) as error:
            raise UserError(f"{file}: cannot read it as an image ({error}); remove it") from None
    scaled = (np.array(pixels) / 255 - IMAGENET_MEAN) / IMAGENET_STD
    return torch.from_numpy(scaled).float().permute(0, 3, 1, 2)
