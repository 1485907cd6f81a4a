"""The command line that all launchers share."""

import re
import shlex
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pyrfn.errors import UserError
from pyrfn.launcher.logs import exit_code

JOB_RANGE = re.compile(r"([A-Za-z_]\w*)=(\d+)(?::(\d+))?")
MAX_JOBS = 100_000


class ShellJob(NamedTuple):
    command: str
    log: Path


@dataclass
class Launch:
    jobs: list[ShellJob] = field(default_factory=list)
    log_pattern: str = ""
    options: dict[str, str] = field(default_factory=dict)

    def set(self, option: str, value: str) -> None:
        """The later value wins, but of two limits the smaller: a step must not lift cmd.sh's."""
        limit = option == "--max-jobs-run" and option in self.options
        earlier = self.number(option, 1) if limit else None
        self.options[option] = value
        if earlier:
            self.options[option] = str(min(earlier, self.number(option, 1)))

    def number(self, option: str, default: int, least: int = 1) -> int:
        value = self.options.get(option, str(default))
        if not value.isdecimal() or int(value) < least:
            raise UserError(f"{option} takes a whole number of at least {least}, not '{value}'")
        return int(value)


def parse(arguments: list[str], usage: str) -> Launch:
    words, request = deque(arguments), Launch()
    name, numbers = "", range(1, 2)
    while len(words) > 1:
        if words[0] == "-V":  # GridEngine's one flag without a value
            words.popleft()
        elif words[0].startswith("-"):
            option = words.popleft()
            request.set("--max-jobs-run" if option == "-tc" else option, words.popleft())
            if option == "-pe" and words:  # as in "-pe smp 4"
                words.popleft()
        elif not name and (match := JOB_RANGE.fullmatch(words[0])):
            name, numbers = match[1], range(int(match[2]), int(match[3] or match[2]) + 1)
            if not 1 <= numbers.start < numbers.stop <= numbers.start + MAX_JOBS:
                raise UserError(
                    f"{words[0]}: a range starts at 1 or more, and holds 1 to {MAX_JOBS}"
                )
            words.popleft()
        else:
            break
    if len(words) < 2:
        raise UserError(usage)
    log, command = words.popleft(), " ".join(map(_requoted, words))
    if len(numbers) > 1 and name not in log:
        raise UserError(f"{log}: several jobs cannot share one log; put {name} in its name")

    def filled(text: str, value: object) -> str:
        return text.replace(name, str(value)) if name else text

    jobs = [ShellJob(filled(command, n), Path(filled(log, n))) for n in numbers]
    request.jobs = _picked(jobs, request.options.pop("--pick", "all"))
    request.log_pattern = filled(log, "*")
    return request


def _requoted(word: str) -> str:
    """As in Kaldi, a word with blanks stays one word, and bash reads any other: `\\|` pipes."""
    if word and len(word.split()) == 1 and word == word.strip():
        return word
    return shlex.quote(word) if '"' in word else f'"{word}"'


def _picked(jobs: list[ShellJob], pick: str) -> list[ShellJob]:
    if pick == "all":
        return jobs
    if pick == "failed":
        return [job for job in jobs if exit_code(job.log) != 0]
    if pick == "incomplete":
        return [job for job in jobs if exit_code(job.log) is None]
    raise UserError(f"--pick takes all, failed or incomplete, not '{pick}'")
