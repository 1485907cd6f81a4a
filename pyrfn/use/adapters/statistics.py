"""What adapting needs to know of the training audio: three figures for each band."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from pyrfn.data.corrections import BandGain
from pyrfn.data.datadir import DataDir, in_domains
from pyrfn.data.extract import features_of
from pyrfn.data.store import Store
from pyrfn.files import digest, read_record, write_record
from pyrfn.model.model import Model
from pyrfn.runs import Run
from pyrfn.use.adapters.sample import MAX_CLIPS, MINUTES, windows

FORMAT_VERSION = 1
EXAMPLES_AT_ONCE = 16


class BandStatistics(NamedTuple):
    spectrum: Tensor  # the mean log energy
    mean: Tensor  # of the features, as is the next
    std: Tensor

    @classmethod
    def of(cls, model: Model, examples: Tensor) -> Self:
        std, mean = torch.std_mean(examples, (0, 1, 3), correction=0)
        return cls(spectra(model, examples).mean(0), mean, std)


def spectra(model: Model, examples: Tensor) -> Tensor:
    """(N, bins): each example's mean log energy. No device colours digital silence, so not that."""
    layer, means = BandGain(model.frontend.config).to(examples.device), []
    offset = layer.config.log_offset
    for batch in examples.split(EXAMPLES_AT_ONCE):
        energies = layer.energies(batch)[:, 0]  # (N, bins, frames)
        heard = (energies.amax(1, keepdim=True) > offset / 10).float() + 1e-9
        means.append(((energies + offset).log() * heard).sum(2) / heard.sum(2))
    return torch.cat(means)


def store_training_bands(model: Model, run: Run, training: DataDir) -> None:
    """From a fixed random sample of a classifier's training set, unless the run has them."""
    config, chosen = model.frontend.config, model.config.data
    if model.outputs != "logits" or config.kind == "waveform" or stored_bands(model, run):
        return
    lengths, ids, left = (
        Store(training, config).lengths(),
        list[str](),
        config.samples(60 * MINUTES),
    )
    for key in sorted(
        in_domains(training, chosen.train_domains, chosen.held_out_domains), key=digest
    ):
        if left > 0 and len(ids) < MAX_CLIPS:
            ids.append(key)
            left -= lengths[key]
    features = (one for _, one in features_of(training, config, ids))
    examples = [windows(one, model.frames) for one in features if one.diff().any()]  # not silence
    if examples:
        found = BandStatistics.of(model, torch.cat(examples))._asdict()
        record = {name: values.tolist() for name, values in found.items()}
        write_record(run.bands, FORMAT_VERSION, {"model": model.fingerprint(), **record})


def stored_bands(model: Model, run: Run) -> BandStatistics | None:
    record = read_record(run.bands, FORMAT_VERSION) if run.bands.exists() else {}
    if record.get("model") != model.fingerprint():
        return None
    device = model.frontend.window.device
    return BandStatistics(
        *(torch.tensor(record[name], device=device) for name in BandStatistics._fields)
    )
