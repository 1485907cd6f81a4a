"""Small corpora and commands for the tests."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import soundfile

from pyrfn.corpora.common import Clip, CorpusInfo, write_clips, write_unlabelled
from pyrfn.recipe import features, jobs, waiting
from pyrfn.recipe.experiments import assign_runs
from pyrfn.recipe.options import Options
from pyrfn.recipe.planner import make_plan
from pyrfn.scoring import Embeddings, ScoreMatrix, Trials
from pyrfn.training.loop import Trainer, open_training_set

ROOT = Path(__file__).parents[1]
TINY_CONFIG = """\
features: {num_bins: 32, window_ms: 32, hop_ms: 20, fft_size: 512}
augment: {shift_seconds: 0.05}
train: {epochs: 2, batch_size: 6, learning_rate: 0.02}
"""


def tone(hertz=1000, seconds=1.0, rate=16000):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)


def write_wav(path, samples, rate=16000, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, **options)
    return path


def write_files(folder, **files):
    """Keyword arguments name the files; `wav_scp` means `wav.scp`."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name.replace("_scp", ".scp")).write_bytes(text.encode())
    return folder


def touch_all(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def make_tiny_corpus(work_dir, labels=("low", "mid", "high"), seconds=0.4, rate=16000, takes=2):
    """Noisy tones. Domains A and B train, and C joins them in the test set."""
    chance = np.random.default_rng(0)
    corpus = work_dir / "data" / "tiny"
    for name, domains in [("train", "AB"), ("test", "ABC")]:
        clips = []
        for index, label in enumerate(labels):
            for take in range(takes):
                samples = tone(400 * 2**index, seconds, rate)
                samples += chance.normal(0, 0.05, len(samples))
                for gain, domain in zip((1, 0.3, 0.1), domains, strict=False):
                    recording = f"{name}{index}{take}"
                    path = write_wav(
                        corpus / f"audio/{recording}{domain}.wav", gain * samples, rate
                    )
                    clips.append(Clip(path.stem, path, label, domain, recording))
        write_clips(corpus / name, clips)
    response = write_wav(corpus / "response.wav", [0.5, 0.3, -0.2])
    write_unlabelled(corpus / "responses", [response])
    CorpusInfo("noisy tones").write(corpus)
    (work_dir / "conf").mkdir(exist_ok=True)
    (work_dir / "conf" / "tiny.yaml").write_text(TINY_CONFIG)
    return corpus


def speaker_embeddings(speakers, each, size=8):
    """Ids are `s00-0`, `s00-1` and so on. Returns the embeddings and their utt2spk."""
    chance = np.random.default_rng(0)
    values = chance.normal(1, 1, (speakers, 1, size)) + chance.normal(
        0, 0.6, (speakers, each, size)
    )
    utt2spk = {f"s{s:02}-{n}": f"s{s:02}" for s in range(speakers) for n in range(each)}
    return Embeddings(list(utt2spk), values.reshape(-1, size).astype("f4")), utt2spk


def correlated_scores(name, speakers, clients=8, seed=0):
    """Scores and trials of probes of these speakers. One past the clients is not enrolled."""
    voices, models = np.random.default_rng(0).normal(size=(2, 100, 6))
    heard = voices[speakers] + np.random.default_rng(seed).normal(0, 0.5, (len(speakers), 6))
    probes = [f"c{speaker:02}-{name}{n:03}" for n, speaker in enumerate(speakers)]
    names = [f"c{n:02}" for n in range(clients)]
    values = heard @ (voices + models)[:clients].T / 6
    return ScoreMatrix(probes, names, values).scores(), all_pairs(names, probes)


def all_pairs(enrolments, tests):
    return Trials.of((e, t, e.split("-")[0] == t.split("-")[0]) for e in enrolments for t in tests)


def plan_for(work_dir, **options):
    return make_plan(Options(work_dir / "conf", work_dir, "tiny", **options))


def extract_features(plan, nj=1):
    count = features.count_jobs(plan, nj)
    for job in range(1, count + 1):
        features.extract_job(plan, job, count)
    features.merge(plan, count)


def trainer_for(work_dir, **options):
    plan = plan_for(work_dir, **options)
    extract_features(plan)
    config = plan.rows[0].config
    return Trainer(config, open_training_set(config, plan.corpus_dir))


def first_batch(trainer):
    return trainer.data[trainer.data.shuffled(6, np.random.default_rng(0))[0]]


def run_stages(work_dir, nj=1, force=False, **options):
    """Stages 2 to 4 in this process. Returns the plan and its runs."""
    plan, folder = plan_for(work_dir, **options), work_dir / "plan"
    plan.write(folder)
    extract_features(plan, nj)
    for job in range(1, waiting.queue(folder, "train", force=force) + 1):
        jobs.train_job(folder, job)
    waiting.queue(folder, "evaluate")
    jobs.evaluate_job(folder, 1, 1)
    return plan, [planned.run for planned in assign_runs(plan, claim=False)]


def shell(*command, cwd=None, env=None, status=0):
    """Run a command, and check its exit status and that it shows no traceback."""
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


PYRFN = [sys.executable, "-c", "from pyrfn.cli.main import main; main()"]


def pyrfn(*arguments, **options):
    return shell(*PYRFN, *arguments, **options)
