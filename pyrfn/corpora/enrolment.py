"""The test set of a verification corpus in which every speaker is tried against every clip."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from pyrfn.corpora.common import ENROLMENT_DOMAIN, Clip, write_clips
from pyrfn.data.audio import Audio, read_audio, write_audio
from pyrfn.data.tables import write_table
from pyrfn.data.trials import ENROLMENT_MAP, TRIALS, all_pairs

RATE = 16000


def write_test(
    corpus_dir: Path, enrolled: Mapping[str, Sequence[Clip]], tests: Sequence[Clip]
) -> int:
    """Each speaker's clips are listed apart, and also joined. Returns the number of trials."""
    clips, models, members = list(tests), {}, {}
    for speaker, own in enrolled.items():
        model = f"{speaker}-enroll"
        path = corpus_dir / "audio" / f"{model}.wav"
        parts = [read_audio(clip.path).resampled(RATE) for clip in own]
        write_audio(path, Audio(np.concatenate(parts), RATE))
        clips.append(Clip(model, path, speaker, ENROLMENT_DOMAIN, model, speaker))
        clips += (clip._replace(domain=ENROLMENT_DOMAIN) for clip in own)
        models[model], members[model] = speaker, " ".join(clip.id for clip in own)
    folder = corpus_dir / "test"
    write_clips(folder, clips, labels="speakers")
    write_table(folder / ENROLMENT_MAP, members)
    trials = all_pairs(models, {clip.id: clip.label for clip in sorted(tests)})
    trials.write(folder / TRIALS)
    print(f"{folder / TRIALS}: {len(trials):,} trials, {trials.is_target.sum():,} of them targets")
    return len(trials)
