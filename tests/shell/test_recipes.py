"""The recipes as users run them, from a copy of the checkout under a path with a blank."""

import csv
import json
import os
import re
import shutil
import signal
import subprocess
import time

import pytest
import torch
from safetensors.torch import load_file

from tests.helpers import pyrfn, shell, tone, write_wav

# What Kaldi's queue.pl does with its words, with the queue left out.
QUEUE_PL = r"""#!/usr/bin/env bash
echo "$@" >>"$(dirname "$0")/submitted"
while [[ $1 == -* ]]; do shift 2; done
last=${1##*:} log=$2
shift 2
for word; do [[ $word == *\ * ]] && line+="\"$word\" " || line+="$word "; done
mkdir -p "$(dirname "$log")"
for job in $(seq "$last"); do
  bash -c ". ./path.sh; ${line//JOB/$job}" >"${log//JOB/$job}" 2>&1 || exit 1
done
"""


def run(recipe, *arguments, **options):
    return shell("./run.sh", "--ngpu", "0", "--nj", "1", *arguments, cwd=recipe, **options)


@pytest.mark.slow
def test_scenes_from_stage_2_of_a_fresh_clone_and_again(egs):
    first = run(egs / "asc", "--stage", "2", "--epochs", "1", "--nj", "2")
    assert "demo is not prepared yet" in first.stderr
    assert "S6*" in first.stdout and "on demo" in first.stdout
    assert "train and test share no identical audio" in " ".join(first.stdout.split())
    results = json.loads((egs / "asc/exp/demo/bcresnet1_rfn/seed0/results.json").read_text())
    assert (results["parameters"], len(results["domains"])) == (8055, 9)
    report = (egs / "asc/exp/demo/report/comparison.md").read_text()
    assert "./run.sh --ngpu 0 --nj 1 --stage 2 --epochs 1" in report

    with (egs / "asc/run.sh").open("a") as script:
        script.write(
            "if stage_runs 7 mine; then for_each runs cp RUN_DIR/config.yaml RUN_DIR/7; fi"
        )
    second = run(egs / "asc", "--stage", "2", "--epochs", "1")
    assert len(list(egs.glob("asc/exp/demo/*/seed0/7"))) == 2
    assert "Going on with demo" in second.stderr and "0 of 2 runs to train" in second.stderr
    assert second.stdout in first.stdout


@pytest.mark.slow
def test_keywords_through_a_queue_with_a_changed_option(egs):
    recipe, queue = egs / "kws", egs.parents[2] / "queue.pl"
    queue.write_text(QUEUE_PL)
    queue.chmod(0o755)
    (recipe / "cmd.sh").write_text(f'export train_cmd="{queue} --mem 2G" cuda_cmd="{queue} -q gpu"')
    work = ["--work-dir", egs.parents[1] / "it's $HOME"]
    run(recipe, *work, "--stop-stage", "1")

    options = ["--keywords", "up,down", "--method", "rfn", "--epochs", "1", "--nj", "2"]
    done = run(recipe, *work, "--stage", "3", "--num-speakers", "2 3", *options)
    assert "prepared with another --keywords" in done.stderr
    assert "keywords up, down" in done.stdout and "Control" in done.stdout
    with (work[1] / "exp/demo/report/comparison.csv").open() as file:
        assert [row["num_speakers"] for row in csv.DictReader(file)] == ["2", "3"]
    submitted = queue.with_name("submitted").read_text()
    assert submitted.count("--mem 2G") == 3 and submitted.count("-q gpu") == 2

    too_many = run(recipe, *work, "--stage", "2", "--num-speakers", "13", status=1)
    assert "demo has 12 for training" in too_many.stderr


@pytest.mark.slow
def test_speakers_and_the_same_scoring_as_a_step_of_its_own(egs):
    recipe = egs / "sv"
    for name in ("noises/hum.wav", "rooms/small.flac"):
        write_wav(recipe / name, tone(seconds=0.1))
    sounds = ["--noise-dir", "noises", "--reverb-dir", "rooms"]
    settings = "scoring.norm=asnorm scoring.enrolment=averaged verification.loss=aam_softmax"
    done = run(recipe, *sounds, "--method", "rfn", "--epochs", "1", "--set", settings)
    assert "adaptive s-norm" in done.stdout and "the average of" in done.stdout
    folder = "exp/demo/fast_resnet34_rfn/seed0"
    results = json.loads((recipe / folder / "results.json").read_text())
    assert (results["metric"], results["parameters"]) == ("eer", 1_437_078)

    stored, test = f"{folder}/embeddings", "data/demo/test"
    cohort = f"--train-embeddings {stored}/train.scp --train-utt2spk {stored}/train.utt2spk"
    options = f"--norm asnorm --top 10 {cohort} --enrol-map {test}/enroll.map"
    shell("steps/score.sh", *f"{options} {stored}/test.scp {test}/trials own".split(), cwd=recipe)
    assert json.loads((recipe / "own/metrics.json").read_text())["eer"] == results["overall"]
    shell("steps/extract_embeddings.sh", folder, test, "vectors", cwd=recipe)
    shell("steps/score.sh", "vectors", f"{test}/trials", "scored", cwd=recipe)
    printed = shell("steps/report.sh", "compared", "scored", folder, cwd=recipe).stdout
    assert len(re.findall(rf" {results['overall']:.1f} +baseline", printed)) == 2
    table = shell("pyrfn", "evaluate", folder, test, cwd=recipe).stdout
    assert re.search(rf"overall +{results['overall']:.2f}", table)


@pytest.mark.slow
def test_rnorm_from_stage_2_of_a_fresh_clone_and_again(egs):
    recipe, options = egs / "rnorm", ["--stage", "2", "--epochs", "2"]
    first = run(recipe, *options, "--nj", "2")
    assert "iteration 2/2" in first.stderr and "Open, developed" in first.stdout
    raw, normalised = (
        json.loads((recipe / f"exp/demo/gmm_ubm_{name}/seed0/results.json").read_text())["overall"]
        for name in ("none", "rnorm")
    )
    assert normalised < raw < 25

    system = recipe / "exp/demo/gmm_ubm/seed0"
    dev = ["--dev-scores", "scores.dev", "--dev-trials", "trials.dev"]
    assert (
        "--utt2session"
        in pyrfn("normalize", "rnorm", *dev, "scores.test", "own", cwd=system).stdout
    )
    second = run(recipe, *options)
    assert "iteration" not in second.stderr and second.stdout in first.stdout


@pytest.mark.slow
def test_figures_share_runs_and_join_the_report(egs):
    recipe, small = egs / "asc", ["--stage", "2", "--epochs", "1", "--seeds", "0"]
    assert "2 of 2 runs" in run(recipe, *small, "--figure", "3", "--lambdas", "0.5").stderr
    assert "0 of 1 runs" in run(recipe, *small, "--figure", "2", "--method", "rfn").stderr
    report = recipe / "exp/demo/report"
    assert all(
        (report / f"figure{n}.{kind}").exists() for n in "23" for kind in ("png", "pdf", "csv")
    )
    page = (report / "figure2_runs.html").read_text()
    assert "Figure 2: t-SNE" in page and "Figure 3: the degree" in page


@pytest.mark.slow
def test_a_failed_run_is_named_and_the_others_finish(egs):
    rows = "[{method: rfn, set: train.learning_rate=1e30}, {method: ln}]"
    (egs / "asc/mine.yaml").write_text(f"title: Mine\nrows: {rows}")
    done = run(egs / "asc", "--table", "mine.yaml", "--epochs", "1", status=1)
    assert "exp/demo/bcresnet1_rfn/seed0: failed: the loss is nan" in done.stdout
    assert (egs / "asc/exp/demo/bcresnet1_ln/seed0/results.json").exists()


@pytest.mark.slow
def test_a_killed_recipe_resumes_to_identical_weights(egs):
    recipe = egs / "asc"
    options = ["--method", "rfn", "--epochs", "5", "--stop-stage", "3"]
    folder = recipe / "exp/demo/bcresnet1_rfn/seed0"
    with subprocess.Popen(
        ["./run.sh", "--ngpu", "0", *options], cwd=recipe, process_group=0
    ) as job:
        while job.poll() is None and not (folder / "checkpoint.safetensors").exists():
            time.sleep(0.01)
        os.killpg(job.pid, signal.SIGKILL)
    run(recipe, "--stage", "3", *options)
    assert "resuming after epoch" in (folder / "train.log").read_text()
    resumed = load_file(shutil.copy(folder / "model.safetensors", recipe))
    run(recipe, "--stage", "3", "--force", "true", *options)
    whole = load_file(folder / "model.safetensors")
    assert all(torch.equal(resumed[name], whole[name]) for name in whole)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--method vanilla rfn", "put a list in quotes"),
        ("--corpus tau", "unknown corpus 'tau'"),
        ("--corpus esc10 --corpus-dir absent", "no such folder"),
        ("--corpus dcase2021 --corpus-dir conf", "must hold audio/ and evaluation_setup/"),
        ("--stage two", "whole number"),
        ("--dry-run true --backbone resnet", "unknown backbone 'resnet'"),
    ],
)
def test_a_wrong_command_gets_one_clear_error(egs, arguments, message):
    assert message in run(egs / "asc", *arguments.split(), status=1).stderr.splitlines()[-1]
