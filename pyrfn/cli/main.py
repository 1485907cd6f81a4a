"""The `pyrfn` command."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

from pyrfn import __version__
from pyrfn.cli import (
    adapt,
    analyse,
    corpus,
    data,
    detect,
    evaluate,
    gallery,
    metrics,
    new_recipe,
    normalize,
    plan,
    runs,
    score,
    speakers,
    step,
    train,
    use,
)
from pyrfn.cores import limit_threads
from pyrfn.errors import UserError
from pyrfn.launcher import launch

app = typer.Typer(
    help="Audio models that keep working on devices they never trained on.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    new_recipe.new_recipe, train.train, adapt.adapt, use.predict, use.calibrate, detect.detect,
    speakers.verify, gallery.enrol, gallery.unenrol, gallery.identify, use.export,
    evaluate.evaluate, evaluate.embed, analyse.diagnose, analyse.audit, analyse.probe_images,
    score.score, score.train_plda, metrics.metrics, score.score_trials, runs.runs,
):  # fmt: skip
    app.command()(command)
app.command("import")(use.import_model)
app.add_typer(normalize.app, name="normalize")
app.add_typer(data.app, name="data")
app.add_typer(corpus.app, name="corpus")
app.add_typer(step.app, name="step")
app.add_typer(plan.app, name="plan")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"pyrfn {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # Importing torch makes objects that live to the end. Searching them for cycles, as they are
    # made and again at exit, would take a third of a short command's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names that the locale cannot print
    try:
        if sys.argv[1:2] == ["launch"] and sys.argv[2:]:  # Kaldi's options follow no parser's rules
            sys.exit(launch(sys.argv[2], sys.argv[3:]))
        limit_threads()
        new_recipe.refuse_copied_scripts(sys.argv[1:2])
        app()
    except UserError as error:
        sys.exit(f"pyrfn: error: {error}")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"pyrfn: error: {place}{error.strerror or error}")
    except KeyboardInterrupt:
        sys.exit(130)
