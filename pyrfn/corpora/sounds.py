"""A user's folder of noises or room responses, such as MUSAN, as a data directory."""

import random
from pathlib import Path

import soundfile

from pyrfn.corpora.common import audio_files, write_unlabelled
from pyrfn.data.audio import MAX_SECONDS, MAX_SECONDS_IN_MEMORY
from pyrfn.errors import UserError

MAX_FILES = 1000


def prepare(folder: Path, data_dir: Path) -> None:
    """Training holds the sounds in memory, so a larger folder gives a fixed random sample."""
    files = audio_files(folder.resolve())
    chosen: list[Path] = []
    seconds = 0.0
    for file in random.Random(0).sample(files, min(len(files), MAX_FILES)):
        try:
            duration = soundfile.info(file).duration
        except soundfile.LibsndfileError as error:
            raise UserError(f"{file}: cannot decode it: {error.error_string} Remove it") from None
        if 0 < duration <= min(MAX_SECONDS, MAX_SECONDS_IN_MEMORY - seconds - 1):
            chosen.append(file)
            seconds += duration
    if not chosen:
        raise UserError(f"{folder}: holds no WAV or FLAC file of up to {MAX_SECONDS // 60} minutes")
    write_unlabelled(data_dir, sorted(chosen))
    print(f"{data_dir}: {len(chosen):,} of {len(files):,} files, {seconds / 60:.1f} minutes")
