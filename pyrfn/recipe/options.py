"""The options of a `run.sh`, and the folder through which they reach its steps."""

import tempfile
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Options:
    """Empty ones were not given."""

    conf_dir: Path
    work_dir: Path
    corpus: str
    backbone: str = ""
    method: str = ""
    seeds: str = ""
    epochs: str = ""
    table: str = ""
    config: str = ""
    set: str = ""
    num_speakers: str = ""
    ngpu: int = 0
    trust_code: bool = False
    command: str = ""
    init_from: str = ""
    figure: str = ""
    figure_stage: int = 1
    lambdas: str = ""
    choose_lambda: bool = False


def words(text: str) -> list[str]:
    return list(dict.fromkeys(text.replace(",", " ").split()))


def new_plan_folder(exp_dir: Path) -> Path:
    jobs = exp_dir / "jobs"
    jobs.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=jobs))
    folder.chmod(jobs.stat().st_mode)
    return folder
