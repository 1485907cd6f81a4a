"""A user's folder of noises, room responses, negatives or unlabelled audio, as a data directory."""

import math
import random
import shutil
from bisect import bisect
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from pyrfn.corpora.common import audio_files, write_unlabelled
from pyrfn.data.audio import MAX_NEGATIVE_SECONDS, MAX_SECONDS, MAX_SECONDS_IN_MEMORY, duration
from pyrfn.data.datadir import DataDir, write_data_dir
from pyrfn.data.decoding import fault_list
from pyrfn.data.pipes import scp_value
from pyrfn.errors import UserError, warn
from pyrfn.ingest.left_out import LeftOut
from pyrfn.scoring.alarms import FEWEST_SECONDS

MAX_FILES = 1000
PIECE_SECONDS, HELD_OUT_SHARE = 60, 0.25


class Piece(NamedTuple):
    file: Path
    start: float
    end: float


def prepare(folder: Path, data_dir: Path) -> None:
    """Training holds the sounds in memory, so a larger folder gives a fixed random sample."""
    files = audio_files(folder.resolve())
    chosen, faults, seconds = list[Path](), [], 0.0
    for file in random.Random(0).sample(files, min(len(files), MAX_FILES)):
        try:
            length = duration(file)
        except UserError as error:
            faults.append(str(error))
            continue
        if 0 < length <= min(MAX_SECONDS, MAX_SECONDS_IN_MEMORY - seconds - 1):
            chosen.append(file)
            seconds += length
    if faults:
        raise UserError(fault_list(faults))
    if not chosen:
        raise UserError(f"{folder}: holds no audio file of up to {MAX_SECONDS // 60} minutes")
    write_unlabelled(data_dir, sorted(chosen))
    print(f"{data_dir}: {len(chosen):,} of {len(files):,} files, {seconds / 60:.1f} minutes")
    left_out = LeftOut()
    reason = f"sounds that are empty, too long, or past {MAX_FILES:,} files or an hour"
    left_out.add(reason, set(files) - set(chosen))
    left_out.write(data_dir)


def prepare_negatives(folder: Path, data_dir: Path, held_out_dir: Path) -> None:
    """The last files by name are held out, so that few speakers are on both sides."""
    pieces, faults = list[Piece](), []
    for file in tqdm(
        sorted(audio_files(folder.resolve())), "reading the negatives", delay=5, mininterval=5
    ):
        try:
            seconds = duration(file)
        except UserError as error:
            faults.append(str(error))
            continue
        edges = np.linspace(0, seconds, math.ceil(seconds / PIECE_SECONDS) + 1).tolist()
        pieces += [Piece(file, start, end) for start, end in pairwise(edges)]
    if faults:
        raise UserError(fault_list(faults))
    if not pieces:
        raise UserError(f"{folder}: holds no audio")
    whole = _seconds(pieces)
    random.Random(0).shuffle(pieces)
    fitting = bisect(
        [*accumulate(one.end - one.start for one in pieces)], MAX_NEGATIVE_SECONDS - 60
    )
    pieces = sorted(pieces[:fitting])
    ends = [*accumulate(one.end - one.start for one in pieces)]
    cut = bisect(ends, (1 - HELD_OUT_SHARE) * ends[-1])
    held_out = pieces[cut:] if cut and _seconds(pieces[cut:]) >= FEWEST_SECONDS else []
    shutil.rmtree(held_out_dir, ignore_errors=True)
    for path, own in [(data_dir, pieces[: len(pieces) - len(held_out)]), (held_out_dir, held_out)]:
        if own:
            _write_pieces(path, own)
            print(f"{path}: {_seconds(own) / 60:,.1f} of {whole / 60:,.1f} minutes")
    if not held_out:
        needed = FEWEST_SECONDS / HELD_OUT_SHARE / 60
        warn(f"{folder}: is too short to choose thresholds on; give {needed:g} minutes or more")


def _seconds(pieces: Iterable[Piece]) -> float:
    return sum(one.end - one.start for one in pieces)


def _write_pieces(path: Path, pieces: Sequence[Piece]) -> None:
    files = dict.fromkeys(one.file for one in pieces)
    names = {file: f"{n:06d}-{'_'.join(file.stem.split())}" for n, file in enumerate(files)}
    segments = {
        f"{names[file]}-{start:08.1f}": f"{names[file]} {start:.6f} {end:.6f}"
        for file, start, end in pieces
    }
    wav_scp = {name: scp_value(file) for file, name in names.items()}
    write_data_dir(
        path, {"wav.scp": wav_scp, "segments": segments, "utt2spk": {key: key for key in segments}}
    )


def prepare_unlabelled(folder: Path, data_dir: Path) -> None:
    """All of a folder of recordings, or of a data directory. Training reads it from archives."""
    if (folder / "wav.scp").is_file():
        write_data_dir(data_dir, DataDir(folder).tables_without_features())
    elif files := audio_files(folder.resolve()):
        write_unlabelled(data_dir, files)
    else:
        raise UserError(f"{folder}: holds no audio files, and no wav.scp")
    print(f"{data_dir}: {len(DataDir(data_dir).ids):,} utterances")
