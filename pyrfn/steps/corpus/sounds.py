"""A user's folder of noises, room responses or unlabelled audio, as a data directory."""

import random
from pathlib import Path

from pyrfn.corpora.common import audio_files, write_unlabelled
from pyrfn.data.audio import MAX_SECONDS, MAX_SECONDS_IN_MEMORY, duration
from pyrfn.data.datadir import DataDir, write_data_dir
from pyrfn.data.decoding import fault_list
from pyrfn.errors import UserError
from pyrfn.ingest.left_out import LeftOut

MAX_FILES = 1000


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


def prepare_unlabelled(folder: Path, data_dir: Path) -> None:
    """All of a folder of recordings, or of a data directory. Training reads it from archives."""
    if (folder / "wav.scp").is_file():
        write_data_dir(data_dir, DataDir(folder).tables_without_features())
    elif files := audio_files(folder.resolve()):
        write_unlabelled(data_dir, files)
    else:
        raise UserError(f"{folder}: holds no audio files, and no wav.scp")
    print(f"{data_dir}: {len(DataDir(data_dir).ids):,} utterances")
