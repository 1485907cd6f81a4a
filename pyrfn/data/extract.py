"""Computing features: into archives, one job's share at a time, or straight from a directory."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack
from functools import partial

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from pyrfn.data.archives import read_entry, writing_archive
from pyrfn.data.audio import Samples, read_utterances
from pyrfn.data.cepstra import CepstraConfig, cepstra
from pyrfn.data.config import FeatureConfig
from pyrfn.data.datadir import DataDir
from pyrfn.data.frontend import Frontend
from pyrfn.data.speech import as_heard, framed, speech_in
from pyrfn.data.store import Store
from pyrfn.data.tables import write_table
from pyrfn.errors import UserError, some_of, warn


def extract(stores: Sequence[Store], job: int, jobs: int) -> None:
    """Fill part `job` (from 1) of the stores of one data directory and front end."""
    data, config = stores[0].data, stores[0].config
    count = len(data.utterances)
    share = data.utterances[count * (job - 1) // jobs : count * job // jobs]
    frontend, own = _computer(config), config if isinstance(config, FeatureConfig) else None
    lengths, digests, speechless = {}, {}, []
    with ExitStack() as stack:
        stack.enter_context(stores[0].writing())
        writers = [stack.enter_context(writing_archive(s.part(job, jobs, "ark"))) for s in stores]
        decoded = tqdm(read_utterances(share), data.path.name, len(share), mininterval=5, delay=5)
        for utterance, audio in decoded:
            if not (speech := speech_in(audio) if own and own.speech_only else audio):
                speechless.append(utterance.id)
            samples = framed(speech or audio, own) if own else audio.resampled(config.sample_rate)
            digests[utterance.id], lengths[utterance.id] = audio.digest(), len(samples)
            for store, writer in zip(stores, writers, strict=True):
                writer.write(utterance.id, samples if store.waveforms else frontend(samples))
        for store in stores:
            write_table(store.part(job, jobs, "samples"), lengths)
            write_table(store.part(job, jobs, "digests"), digests)
    if speechless:
        warn(
            f"no speech is found in {some_of(speechless)}, which are used whole; for sounds other "
            "than speech, set features.speech_only=false"
        )


def features_of(
    data: DataDir, config: FeatureConfig, ids: Collection[str] | None = None
) -> Iterator[tuple[str, Tensor]]:
    """The (1, bins, frames) features of all utterances or of some, in any order.

    They come from a current store, else from the audio. Only a directory with no audio has its
    `feats.scp` taken on trust, since nothing says which front end made it.
    """
    wanted = set(data.ids if ids is None else ids)
    if "wav.scp" not in data.names:
        entries = data.column("feats.scp")
    elif (store := Store(data, config)).is_current():
        entries = store.entries()
    else:
        frontend = Frontend(config)
        for utterance, audio in read_utterances(u for u in data.utterances if u.id in wanted):
            yield utterance.id, as_features(_matrix(frontend, as_heard(audio, config)))
        return
    for key, entry in (pair for pair in entries.items() if pair[0] in wanted):
        place = f"{entries.place(key)}: {key}"
        matrix = read_entry(entry, place)
        if matrix.shape[1:] != (config.num_bins,) or not len(matrix):
            raise UserError(
                f"{place}: has shape {matrix.shape}, not frames × {config.num_bins} bins; "
                "give the directory a wav.scp, and the right features will be computed"
            )
        if not np.isfinite(matrix).all():
            raise UserError(f"{place}: holds NaN or infinite values; compute the features again")
        yield key, as_features(matrix)


def as_features(matrix: np.ndarray) -> Tensor:
    """Kaldi's frames × bins → (1, bins, frames)."""
    return torch.from_numpy(np.array(matrix.T, dtype=np.float32, order="C")).unsqueeze(0)


def _computer(config: FeatureConfig | CepstraConfig) -> Callable[[Samples], np.ndarray]:
    if isinstance(config, CepstraConfig):
        return partial(cepstra, config)
    return partial(_matrix, Frontend(config))


def _matrix(frontend: Frontend, samples: Samples) -> np.ndarray:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # on one clip, more would only wait for each other
    try:
        return frontend(torch.from_numpy(samples)[None])[0, 0].T.contiguous().numpy()
    finally:
        torch.set_num_threads(threads)
