import csv

import pytest

from pyrfn.report.data import Outcome, PaperFigures, Report, Row, RunResult
from pyrfn.report.reproduction import Reproduction
from pyrfn.report.summary import Summary
from pyrfn.report.write import write_report
from pyrfn.tasks import TASKS


def run(value):
    results = {"overall": value, "unseen": value, "domains": {"A": value}, "seen_domains": []}
    results |= {"log_loss": {"overall": 1.0}, "parameters": 1, "macs": 1}
    return RunResult(results, [Outcome("a", "x", "x")], [1.0])


def row(label, ours, theirs, seeds=3, speakers=None, **figures):
    """Our standard deviation is 0.4 and the paper's 0.3, so a spread is 0.5."""
    paper = theirs and PaperFigures(overall=theirs, std=0.3, **figures)
    runs = {seed: run(ours + offset) for seed, offset in enumerate([0, 0.4, -0.4][:seeds])}
    return Row(label, "net", 0, paper, speakers, runs)


def report_of(*rows):
    measure = TASKS["classification"].measure()
    return Report("Title", "domains", "tiny", "tones", "./run.sh", [0, 1, 2], list(rows), measure)


def compare(*rows):
    return Reproduction(Summary(report_of(*rows)))


@pytest.mark.parametrize(
    ("base", "rfn", "word", "near", "ordered"),
    [
        (72.9, 72.1, "Partly reproduced", 2, 0),
        (72.5, 73.5, "Reproduced", 2, 1),
        (62, 63, "Partly reproduced", 0, 1),
        (72, 70, "Not reproduced", 1, 0),
        (72.5, 72.5, "Partly reproduced", 2, 0),
    ],
)
def test_the_verdict_weighs_the_figures_and_their_order(base, rfn, word, near, ordered):
    assert compare(row("base", base, 72), row("RFN", rfn, 73)).verdict() == (
        f"{word}: {near} of 2 rows within 2 spreads of the paper; "
        f"{ordered} of 1 pairs in its order."
    )


def test_each_cell_is_given_in_spreads():
    overall, parts = compare(
        row("base", 73.5, 72, domains={"A": 72.4, "B": 50}),
        row("RFN", 75.5, 76, unseen=76.6),
        row("mine", 80, None),
    ).grids()
    assert overall.cells[1:] == [
        ["base", "3", "73.5 ± 0.4", "72.0 ± 0.3", "+1.5", "+3.0", "no"],
        ["RFN", "3", "75.5 ± 0.4", "76.0 ± 0.3", "-0.5", "-1.0", "yes"],
    ]
    # With no deviation of the paper's, a spread is 0.4 times the root of 2.
    assert parts.cells == [
        ["Row", "A", "B", "Unseen"],
        ["base", "+1.9", "–", "–"],
        ["RFN", "–", "–", "-1.9"],
    ]


def test_order_counts_only_between_like_rows_that_the_paper_tells_apart():
    close = compare(row("base", 72.6, 72), row("LN", 72.1, 72.5))
    unlike = compare(row("base", 72.9, 72, speakers=50), row("RFN", 72.1, 73, speakers=100))
    for compared in (close, unlike):
        assert compared.verdict().startswith("Reproduced: 2 of 2")
        assert compared.verdict().endswith("no order to check.")
    assert "[RFN] > [base]" in compare(row("base", 72, 72), row("RFN", 70, 76)).notes()[-1]


@pytest.mark.parametrize("seeds", [0, 1, 2])
def test_rows_with_too_few_seeds_are_shown_and_not_judged(seeds):
    assert compare(row("RFN", 76, 76, seeds)).verdict().startswith("No verdict")
    compared = compare(row("base", 72, 72), row("RFN", 10, 76, seeds))
    assert compared.verdict().startswith("Reproduced so far: 1 of 1")
    assert compared.verdict().endswith("1 more not judged for lack of seeds.")
    last = compared.grids()[0].cells[-1]
    assert (last[:2], last[-1]) == (["RFN", str(seeds)], "–")


def test_without_the_papers_figures_nothing_is_said():
    compared = compare(row("base", 72, None))
    assert (compared.verdict(), compared.grids(), compared.notes()) == ("", [], [])


def test_every_format_gives_the_verdict(tmp_path):
    terminal = write_report(report_of(row("base", 72.5, 72), row("RFN", 76, 76)), tmp_path / "t")
    verdict = "Reproduced: 2 of 2 rows within 2 spreads of the paper; 1 of 1 pairs in its order."
    assert terminal.endswith(verdict)
    for suffix in ("md", "tex", "html"):
        text = (tmp_path / f"t.{suffix}").read_text()
        assert verdict in text and ("In spreads" in text or suffix == "tex")
    first, _ = csv.DictReader((tmp_path / "t.csv").read_text().splitlines())
    assert (first["paper_spreads"], first["reproduction"]) == ("1.0", verdict)
