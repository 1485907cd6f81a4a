"""`launch` in utils/launch.sh, through our launcher and through one as unquoted as Kaldi's."""

import json
import sys

import pytest

from tests.helpers import ROOT, shell

# What Kaldi's run.pl does with its arguments: bash reads the log's path as well as the command.
UNQUOTED = r"""#!/usr/bin/env bash
while [[ $1 == -* ]]; do shift 2; done
name=${1%=*} count=${1#*:} log=$2
shift 2
for job in $(seq "$count"); do
  command="( $* ) >>$log 2>&1"
  bash -c "${command//$name/$job}" || exit 1
done
"""
ECHO = [sys.executable, "-c", "import json, sys; print(json.dumps(sys.argv[1:]))"]
WORDS = ["two  words", "", "JOBS/JOBX", 'it\'s "$HOME" `id` \\n', "|", "*", "-n", "é\n", "a=1,b"]


def launch(*arguments, **options):
    script = '. "$0/path.sh"; . "$0/utils/launch.sh"; launch "$@"'
    return shell("bash", "-euc", script, ROOT, *arguments, **options)


@pytest.mark.parametrize("launcher", ["run.pl --mem 4G", "./unquoted.pl --mem 4G"])
@pytest.mark.parametrize("folder", ["log", "my data/it's $a", "JOBS/JOBX", "-n"])
def test_words_and_the_logs_folder_arrive_intact(tmp_path, launcher, folder):
    (tmp_path / "unquoted.pl").write_text(UNQUOTED)
    (tmp_path / "unquoted.pl").chmod(0o755)
    log = f"{folder}/echo.JOB.log"
    launch(launcher, 2, "--num-threads 1", log, *ECHO, "JOB", *WORDS, cwd=tmp_path)
    for job in "12":
        lines = (tmp_path / folder / f"echo.{job}.log").read_text().splitlines()
        assert [json.loads(line) for line in lines if line[0] != "#"] == [[job, *WORDS]]
    linked = "unquoted" in launcher and " " in folder
    made = {path.name for path in tmp_path.iterdir()} - {"unquoted.pl", folder.split("/")[0]}
    assert made == ({".log_links"} if linked else set())


def test_no_jobs_launch_nothing(tmp_path):
    launch("run.pl", 0, "", "log/a.JOB.log", "false", cwd=tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("launcher", "log", "message"),
    [
        ("run.pl", "a.JOB.log", "1 / 1 failed"),
        ("run.pl", "a.log", "must end in .JOB.log"),
        ("rnu.pl", "a.JOB.log", "'rnu.pl' is not found"),
    ],
)
def test_a_failure_is_passed_on(tmp_path, launcher, log, message):
    assert message in launch(launcher, 1, "", log, "false", cwd=tmp_path, status=1).stderr
