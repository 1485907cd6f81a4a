"""`conf/slurm.conf`, in Kaldi's format: from a launcher's options to sbatch's."""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from pyrfn.errors import UserError
from pyrfn.files import numbered_lines

MAX_BYTES = 2**20
SETTING = re.compile(r"([\w-]+)=(\S+)")
CORES = re.compile(r" (?:-c ?|--cpus-per-task[ =])(\d+)(?!\S)")
FORMS = "'command sbatch ...', 'option name=value ...' or 'default name=value'"


def sbatch_command(path: Path, options: Mapping[str, str]) -> list[str]:
    """The words of a line are quoted as in a shell, but no shell reads them."""
    command: list[str] = []
    rules: dict[tuple[str, str], list[str]] = {}
    values: dict[str, str] = {}
    for number, line in numbered_lines(path, MAX_BYTES):
        try:
            kind, *words = shlex.split(line, comments=True) or [""]
        except ValueError:
            raise UserError(f"{path}:{number}: a quote is not closed") from None
        setting = SETTING.fullmatch(words[0]) if words else None
        if kind == "command" and words:
            if Path(words[0]).name != "sbatch":
                raise UserError(f"{path}:{number}: the command must be sbatch, not '{words[0]}'")
            command = words
        elif kind == "option" and setting:
            rules[_key(setting[1]), setting[2]] = words[1:]
        elif kind == "default" and setting and len(words) == 1:
            values[_key(setting[1])] = setting[2]
        elif kind:
            raise UserError(f"{path}:{number}: expected {FORMS}")
    if not command:
        raise UserError(f"{path}: has no command; add the line 'command sbatch'")

    values |= {_key(option): value for option, value in options.items()}
    # In the file's order, so that of two lines that set one thing the later wins.
    chosen = {(name, v if (name, v) in rules else "*"): v for name, v in values.items()}
    for name, pattern in chosen:
        if (name, pattern) not in rules:
            raise UserError(
                f"{path}: says nothing of --{name.replace('_', '-')} {values[name]}; "
                f"add a line 'option {name}=* ...'"
            )
    for rule, words in rules.items():
        if rule in chosen:
            command += [word.replace("$0", chosen[rule]) for word in words]
    # ESPnet's file ends a GPU job's options with "-c $0", which would leave it one core.
    cores = [int(count) for count in CORES.findall(" ".join(command))]
    threads = values.get("num_threads", "")
    if cores and threads.isdecimal() and cores[-1] < int(threads) <= max(cores):
        command += ["--cpus-per-task", threads]
    return command


def _key(option: str) -> str:
    return option.lstrip("-").replace("-", "_")
