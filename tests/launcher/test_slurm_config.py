import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyrfn.errors import UserError
from pyrfn.launcher.slurm_config import sbatch_command

CONFIG = """\
# As ESPnet's users write it.
command sbatch --export=PATH
default time=2:00:00
option time=* --time $0
option mem=* --mem-per-cpu $0
option mem=0    # nothing
option num_threads=* --cpus-per-task $0
default gpu=0
option gpu=0 -p cpu
option gpu=* -p gpu --gres=gpu:$0 --comment "two words"
"""


def command_for(folder, text, **options):
    (folder / "slurm.conf").write_bytes(text.encode())
    flags = {f"--{name.replace('_', '-')}": value for name, value in options.items()}
    return sbatch_command(folder / "slurm.conf", flags)


@pytest.mark.parametrize("text", [CONFIG, "\ufeff" + CONFIG.replace("\n", " \r\n\r\n")])
def test_exact_values_win_over_patterns_and_defaults_fill_in(tmp_path, text):
    plain = command_for(tmp_path, text, mem="0")
    assert shlex.join(plain) == "sbatch --export=PATH --time 2:00:00 -p cpu"
    assert shlex.join(command_for(tmp_path, text, gpu="2", num_threads="4", time="5")[2:]) == (
        "--time 5 --cpus-per-task 4 -p gpu --gres=gpu:2 --comment 'two words'"
    )


@pytest.mark.parametrize(("threads", "gpus", "cores"), [("6", "1", "6"), ("1", "2", "2")])
def test_espnets_core_for_each_gpu_does_not_undercut_the_threads(tmp_path, threads, gpus, cores):
    text = CONFIG + "option gpu=* -p gpu --gres=gpu:$0 -c $0\n"
    *_, option, last = command_for(tmp_path, text, num_threads=threads, gpu=gpus)
    assert option in ("-c", "--cpus-per-task") and last == cores


@given(st.text(min_size=1).filter("0".__ne__))
def test_any_value_stays_one_word(tmp_path_factory, value):
    command = command_for(tmp_path_factory.mktemp("slurm"), CONFIG, mem=value)
    assert command[4:] == ["--mem-per-cpu", value, "-p", "cpu"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("option mem=0", {}, "has no command"),
        ("command sbatch\noption mem", {}, "slurm.conf:2: expected"),
        ("command sbatch 'a", {}, "slurm.conf:1: a quote"),
        ("command qsub", {}, "must be sbatch"),
        (CONFIG, {"qos": "long"}, r"says nothing of --qos long; add a line 'option qos=\*"),
    ],
)
def test_a_fault_is_named(tmp_path, text, options, message):
    with pytest.raises(UserError, match=message):
        command_for(tmp_path, text, **options)
