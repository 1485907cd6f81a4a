"""Small corpora and commands for the tests."""

import io
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import numpy as np
import soundfile

from pyrfn.cli.main import app, main
from pyrfn.corpora.base import Request
from pyrfn.corpora.common import Clip, CorpusInfo, write_clips, write_unlabelled
from pyrfn.corpora.registry import find_corpus
from pyrfn.data import features
from pyrfn.experiment import lists
from pyrfn.experiment.cost import Cost
from pyrfn.experiment.graph import Graph
from pyrfn.experiment.options import Options
from pyrfn.experiment.planner import make_plan
from pyrfn.runs import Run
from pyrfn.scoring import Embeddings, ScoreMatrix, Trials
from pyrfn.training.loop import Trainer, open_training_set

ROOT = Path(__file__).parents[1]
TINY_CONFIG = """\
features: {num_bins: 32, window_ms: 32, hop_ms: 20, fft_size: 512}
augment: {shift_seconds: 0.05}
train: {epochs: 2, batch_size: 6, learning_rate: 0.02}
"""
ENCODER_CLASSES = {"wav2vec2": "Wav2Vec2ForCTC", "hubert": "HubertModel", "wavlm": "WavLMModel"}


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


def tiny_encoder(folder, family="whisper", **settings):
    """Save a small model with random weights as its library does, and return it."""
    import torch
    import transformers

    if family == "whisper":
        sizes = {
            "d_model": 16,
            "encoder_layers": 2,
            "decoder_layers": 1,
            "max_source_positions": 300,
        }
        for side in ("encoder", "decoder"):
            sizes |= {f"{side}_attention_heads": 2, f"{side}_ffn_dim": 24}
        kind = transformers.WhisperForConditionalGeneration
    else:
        sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
        sizes |= {"intermediate_size": 24, "conv_dim": [8] * 7, "num_conv_pos_embeddings": 8}
        sizes |= {"num_conv_pos_embedding_groups": 2}
        kind = getattr(transformers, ENCODER_CLASSES[family])
    model = kind(kind.config_class(**sizes, **settings)).eval()
    for parameter in model.parameters():  # so that no norm or bias is left at its default
        parameter.data += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    return model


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


def plan_of(conf_dir, work_dir, corpus, **options):
    given = {"conf_dir": conf_dir, "work_dir": work_dir, "corpus": corpus}
    return make_plan(Options.parse(given | options))


def plan_for(work_dir, **options):
    return plan_of(work_dir / "conf", work_dir, "tiny", **options)


def dry_run(plan):
    return Cost(plan).dry_run([])


def extract_features(plan, nj=1):
    """Start the plan, and do its stage 2. Returns its folder."""
    folder = lists.start(plan)
    for stores in reversed(plan.stores().values()):
        for job in range(1, nj + 1):
            features.extract_job(stores, job, nj)
        features.merge(stores, nj)
    return folder


def call(*arguments):
    """A `pyrfn` command in this process, where an error is an exception."""
    app(list(map(str, arguments)), standalone_mode=False)


def listed(plan_dir, name):
    from pyrfn.cli.step import read_list

    call("plan", "update", plan_dir)
    return read_list(plan_dir / f"{name}.tsv")


def training_words(line):
    options = ["--seed", line["SEED"], "--trust", line["CLASSES"]]
    return ["train", *options, line["CONFIG"], line["TRAIN_DIR"], line["RUN_DIR"]]


def queued_training(work_dir, **options):
    """The words that train a plan's first run, and that run."""
    line = listed(extract_features(plan_for(work_dir, **options)), "untrained")[0]
    return training_words(line), Run(Path(line["RUN_DIR"]))


def trainer_for(work_dir, **options):
    plan = plan_for(work_dir, **options)
    extract_features(plan)
    config = plan.cells[0].config
    return Trainer(config, open_training_set(config, plan.data.path))


def first_batch(trainer):
    return trainer.data[trainer.data.shuffled(6, np.random.default_rng(0))[0]]


def run_stages(work_dir, nj=1, **options):
    """Stages 2 to 4 in this process. Returns the plan and its runs. `plan` links to its folder."""
    plan = plan_for(work_dir, **options)
    folder, forced = extract_features(plan, nj), ["--force"] * plan.options.force
    (work_dir / "plan").unlink(missing_ok=True)
    (work_dir / "plan").symlink_to(folder)
    if plan.options.tune and listed(folder, "trials"):
        call("step", "train-list", *forced, folder / "trials.tsv")
    for line in listed(folder, "untrained"):
        call(*training_words(line), *forced)
    for line in listed(folder, "twins"):
        call("step", "copy-twin", line["CONFIG"], line["TWIN_DIR"], line["RUN_DIR"])
    for line in listed(folder, "untested"):
        options = ["--device", line["DEVICE"], "--trust", line["CLASSES"]]
        options += ["--allow-heard"] * plan.options.allow_heard
        call("step", "evaluate", *options, line["RUN_DIR"], line["TEST_DIR"], line["RUN_DIR"])
    return plan, [planned.run for planned in Graph(plan).required_runs()]


def shell(*command, cwd=None, env=None, status=0):
    """Run a command, and check its exit status and that it shows no traceback."""
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


PYRFN = [sys.executable, "-c", "from pyrfn.cli.main import main; main()"]


def pyrfn(*arguments, cwd=None, env=None, status=0):
    """As `shell`, for the `pyrfn` command. Unless it needs an environment of its own, it runs in
    this process, which has imported torch already."""
    if env:
        return shell(*PYRFN, *arguments, cwd=cwd, env=env, status=status)
    words, out, errors, code = ["pyrfn", *map(str, arguments)], io.StringIO(), io.StringIO(), 0
    with chdir(cwd or "."), redirect_stdout(out), redirect_stderr(errors), patch("sys.argv", words):
        try:
            main()
        except SystemExit as ending:
            code = ending.code or 0
    if isinstance(code, str):
        print(code, file=errors)
        code = 1
    assert code == status, out.getvalue() + errors.getvalue()
    return subprocess.CompletedProcess(words, code, out.getvalue(), errors.getvalue())


def prepare(name, source, data, recipe="", **options):
    """A corpus's own part of stage 1."""
    corpus = find_corpus(name, recipe)
    given = {option: str(value) for option, value in options.items()}
    corpus.prepare(source, data, Request(recipe or corpus.recipes[0], given))
