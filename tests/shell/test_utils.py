import os
import re

import pytest

from tests.helpers import ROOT, shell

RUN_PL = ROOT / "utils/run.pl"


def test_jobs_get_their_number_and_a_log_in_kaldis_form(tmp_path):
    shell(
        RUN_PL,
        "--mem",
        "4G",
        "JOB=1:3",
        "log/a.JOB.log",
        "echo",
        "job  JOB",
        "|",
        "tr",
        "j",
        "J",
        cwd=tmp_path,
    )
    log = (tmp_path / "log/a.2.log").read_text()
    assert re.fullmatch(
        r'# echo "job  2" \| tr j J\n# Started at .*\n#\nJob  2\n'
        r"# Accounting: time=\d+ threads=1\n# Ended \(code 0\) at .*, elapsed time \d+ seconds\n",
        log,
    )


def test_failures_are_counted_and_can_be_picked_again(tmp_path):
    command = ["JOB=1:3", "JOB.log", "echo", "JOB", ">>", "ran", ";", "test", "JOB", "!=", "2"]
    assert "1 / 3 failed, log is in *.log" in shell(RUN_PL, *command, cwd=tmp_path, status=1).stderr
    shell(RUN_PL, "--pick", "failed", *command, cwd=tmp_path, status=1)
    assert sorted((tmp_path / "ran").read_text().split()) == ["1", "2", "2", "3"]


def test_jobs_never_share_a_slot(tmp_path):
    holding = ["mkdir", "held$CUDA_VISIBLE_DEVICES", "&&", "sleep", "0.1", "&&"]
    command = ["JOB=1:4", "JOB.log", *holding, "rmdir", "-v", "held$CUDA_VISIBLE_DEVICES"]
    shell(RUN_PL, "--max-jobs-run", "1", *command, cwd=tmp_path)
    shell(
        RUN_PL,
        "--gpu",
        "1",
        *command,
        cwd=tmp_path,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": "3,5"},
    )
    logs = "".join(path.read_text() for path in tmp_path.glob("*.log"))
    assert set(re.findall(r"held(\d)", logs)) == {"3", "5"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("JOB=0:2 JOB.log true", "starts at 1"),
        ("JOB=1:2 a.log true", "one log"),
        ("a.log", "usage"),
    ],
)
def test_a_wrong_launch_is_refused(tmp_path, arguments, message):
    assert message in shell(RUN_PL, *arguments.split(), cwd=tmp_path, status=1).stderr


def parse(*arguments, **options):
    script = 'my_name=x force=false; . "$0"; printf "%s\\n" "$my_name" "$force" "$@"'
    return shell("bash", "-euc", script, ROOT / "utils/parse_options.sh", *arguments, **options)


def test_option_values_stay_text():
    value = 'a  "b" $(echo c) `echo d` \\'
    printed = parse("--my-name", value, "--force", "true", "rest").stdout
    assert printed.splitlines() == [value, "true", "rest"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--nmae x", "unknown option --nmae"),
        ("--PATH x", "unknown option"),
        ("--my-name", "needs a value"),
        ("--my-name=x", "write '--my-name x'"),
        ("--force yes", "true or false"),
    ],
)
def test_a_wrong_option_is_refused(arguments, message):
    assert message in parse(*arguments.split(), status=1).stderr


def test_small_jobs_share_cards_evenly(tmp_path):
    # Each waits until all four have started.
    wait = "until [ $(ls on* | wc -l) = 4 ]; do sleep 0.02; done"
    command = ["touch", "on$CUDA_VISIBLE_DEVICES.JOB", ";", "timeout", "30", "sh", "wait"]
    (tmp_path / "wait").write_text(wait)
    options = ["--gpu", "1", "--jobs-per-gpu", "2", "JOB=1:4", "JOB.log"]
    shell(
        RUN_PL, *options, *command, cwd=tmp_path, env=os.environ | {"CUDA_VISIBLE_DEVICES": "3,5"}
    )
    assert sorted(path.stem for path in tmp_path.glob("on*")) == ["on3", "on3", "on5", "on5"]
