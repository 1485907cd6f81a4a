"""`pyrfn.train`, `pyrfn.evaluate` and `pyrfn.diagnose`. The commands of those names call them."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pyrfn.errors import UserError
from pyrfn.files import write_file, write_record
from pyrfn.ingest.given import labelled
from pyrfn.outputs import check_folder, is_record
from pyrfn.runs import RESULTS_VERSION, Run
from pyrfn.steps import evaluate as testing
from pyrfn.steps import train as training
from pyrfn.steps.settings import training_settings
from pyrfn.tasks import task_of

DIAGNOSIS_VERSION = 1

Place = str | Path


def train(
    config: Place,
    data_dir: Place,
    run_dir: Place,
    *,
    backbone: str = "",
    method: str = "",
    seed: int | None = None,
    epochs: int | None = None,
    valid: Place | None = None,
    set: str = "",
    init_from: Place = "",
    teacher: Place | Sequence[Place] = (),
    ngpu: int | None = None,
    force: bool = False,
    trust_code: bool | Sequence[str] = False,
) -> bool:
    """Train one network, or resume it. Returns False if the run was finished already.

    Args:
        trust_code: allow importing the user's classes that the files name: any, or these.
    """
    data_dir, run = Path(data_dir), Run(Path(run_dir))
    teachers = [teacher] if isinstance(teacher, str | Path) else teacher
    settings = training_settings(
        Path(config), data_dir, backbone=backbone, method=method, seed=seed, epochs=epochs, set=set,
        init_from=init_from, teachers=list(map(str, teachers)), ngpu=ngpu, trust_code=trust_code,
    )  # fmt: skip
    if run.path.is_file() or run.path.resolve() == data_dir.resolve():
        raise UserError(f"{run_dir}: a run needs a folder of its own")
    return training.train(settings, data_dir, run, Path(valid) if valid else None, force=force)


def evaluate(
    run_dir: Place,
    data_dir: Place,
    *,
    out_dir: Place | None = None,
    path_pattern: str = "",
    allow_heard: bool = False,
    device: str = "cpu",
    trust_code: bool = False,
) -> dict[str, Any]:
    """Test a finished run. Returns the content of `results.json`, which only `out_dir` gets."""
    if out_dir and Run(Path(out_dir)).config.exists():
        raise UserError(f"--out-dir {out_dir}: would overwrite a run's own results; name another")
    run = Run(Path(run_dir))
    model = testing.load(run.path, device, trust_code)
    data = labelled(Path(data_dir), task_of(model.config).label_table, path_pattern)
    if out_dir:
        tested = testing.evaluate(model, run, data, Path(out_dir), allow_heard=allow_heard)
    else:
        tested = testing.checked_test(model, run, data, allow_heard=allow_heard)
    return {"format_version": RESULTS_VERSION, **tested.results}


def diagnose(data_dir: Place, out_dir: Place, *, path_pattern: str = "") -> dict[str, Any]:
    """Write `diagnosis.html` and `diagnosis.json`, and return the content of the second."""
    from threadpoolctl import threadpool_limits

    from pyrfn.analysis.diagnosis import diagnose as examine  # these are slow to import
    from pyrfn.report.diagnosis import diagnosis_page

    record, page = (Path(out_dir) / f"diagnosis.{suffix}" for suffix in ("json", "html"))
    check_folder(Path(out_dir), [record, page], "a diagnosis", is_ours=is_record(record, "domains"))
    with threadpool_limits(1):  # the matrices are small, and threads would only wait for each other
        found = examine(labelled(Path(data_dir), path_pattern=path_pattern))
    pattern = ["--path-pattern", path_pattern] * bool(path_pattern)
    command = shlex.join(["pyrfn", "diagnose", str(data_dir), str(out_dir), *pattern])
    write_record(record, DIAGNOSIS_VERSION, found)
    write_file(page, diagnosis_page(found, str(data_dir), command))
    return {"format_version": DIAGNOSIS_VERSION, **found}
