"""The page's plots of one row each."""

from tqdm import tqdm

from pyrfn.report import plots
from pyrfn.report.data import Plot
from pyrfn.report.document import PlotGrid
from pyrfn.report.page import data_url
from pyrfn.report.style import styled
from pyrfn.report.summary import Summary


def galleries(summary: Summary) -> list[PlotGrid]:
    bars = (
        f"{summary.measure.heading} by domain",
        "Blue domains were seen in training and orange ones were not. Whiskers are the standard "
        "deviation over seeds, and the black rule is the baseline.",
        plots.domain_bars,
    )
    losses = (
        "Learning curves",
        "One line a run. Each method has its own loss, so heights do not compare across methods.",
        plots.learning_curves,
    )
    kinds: list[Plot] = [bars] if summary.domains and not summary.shows_spread else []
    runs = [run for row in summary.report.rows for run in row.runs.values()]
    if any(own.losses for run in runs for own in run.trainings()):
        kinds.append(losses)
    if any(own.validations for run in runs for own in run.trainings()):
        kinds.append(("Validation curves", "One line a run.", plots.validation_curves))
    kinds += filter(None, [summary.measure.gallery])
    finished, made = [one for one in summary.rows if one.row.runs], []
    with styled():
        for heading, explanation, draw in kinds:
            rows = tqdm(finished, heading, delay=3, mininterval=2, leave=False)
            images = [(summary.name_of(one.row), data_url(draw(summary, one))) for one in rows]
            made.append(PlotGrid(heading, explanation, images))
    return made
