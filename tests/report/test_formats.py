import csv
import html
import re
import shutil

import pytest
from markdown_it import MarkdownIt

from pyrfn.report.conclusion import conclusion
from pyrfn.report.data import Outcome, PaperFigures, Report, Row, RunResult
from pyrfn.report.grids import further_grids, grids
from pyrfn.report.summary import Summary
from pyrfn.report.write import write_report
from pyrfn.runs import Run
from pyrfn.steps.report import _easier_epochs
from pyrfn.tasks import TASKS
from tests.helpers import shell

AWKWARD = r"=a|b _c_ <i>d</i> $\e$ 5% & [f](g) *h* `#"


def result(domains, seen=("A",), label="x"):
    """A run with one utterance for each domain, right where the domain's accuracy is over 50."""
    overall = sum(domains.values()) / len(domains)
    results = {"overall": overall, "unseen": overall, "domains": domains, "seen_domains": seen}
    results |= {"log_loss": {"overall": 1.0}, "parameters": 8055, "macs": 19_400_000}
    results |= {"seen": domains["A"]} if "A" in domains else {}
    outcomes = [Outcome(name, label, label if v > 50 else "y") for name, v in domains.items()]
    return RunResult(results, outcomes, [2.0, 1.0])


def report_of(rows, **options):
    command, measure = "./run.sh --x '<b>'", TASKS["classification"].measure()
    return Report("Title", "domains", "tiny", "tones", command, [0, 1], rows, measure, **options)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    def runs(*values):
        return {s: result({"A": 100, AWKWARD: v}, label=AWKWARD) for s, v in enumerate(values)}

    rows = [
        Row("vanilla", "net", 0, PaperFigures(overall=68.9, std=0.8), runs=runs(0, 100)),
        Row(AWKWARD, "net", 0, runs=runs(100), failures=["exp/x/seed1: failed: <oops>"]),
        Row("never ran", "net", 0, failures=["exp/y/seed0: not started"] * 2),
    ]
    stem = tmp_path_factory.mktemp("report") / "t"
    write_report(report_of(rows), stem)
    return stem


def cells_of(page):
    rows = re.findall(r"<tr>(.*?)</tr>", page, re.DOTALL)
    cells = [re.findall(r"<t[dh][^>]*>(.*?)</t[dh]>", row) for row in rows]
    assert not any("<" in cell for row in cells for cell in row)
    return [[html.unescape(cell) for cell in row] for row in cells]


def test_markdown_and_html_show_the_same_text_and_name_missing_runs(written):
    page = written.with_suffix(".html").read_text()
    rendered = MarkdownIt().enable("table").render(written.with_suffix(".md").read_text())
    cells = cells_of(page)
    assert cells == cells_of(rendered)
    assert cells[0] == ["Method", "Backbone", "A", AWKWARD + "*"]
    assert cells[2][0] == f"{AWKWARD} (1 of 2 seeds)"
    assert cells[5][:5] + cells[5][7:9] == [
        "vanilla", "net", "8.1k", "19.4M", "2", "75.0 ± 35.4", "baseline"
    ]  # fmt: skip
    assert (cells[6][0], cells[6][7]) == ("vanilla (paper)", "68.9 ± 0.8")
    assert cells[7][8].startswith("+50.0 [")  # paired with the baseline's seed 0 alone
    for text in (page, rendered):
        assert "exp/x/seed1: failed: &lt;oops&gt;" in text and "<b>" not in text
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}


def test_csv_holds_numbers_and_no_formula(written):
    first, second, third = csv.DictReader(written.with_suffix(".csv").read_text().splitlines())
    assert (first["overall"], first["overall_std"], third["overall"]) == ("75.0", "35.3553", "")
    assert (second["method"], second["seeds"]) == ("'" + AWKWARD, "1")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(written):
    document = r"\documentclass{article}\begin{document}\input{t.tex}\end{document}"
    written.with_name("main.tex").write_text(document)
    output = shell("pdflatex", "-halt-on-error", "main.tex", cwd=written.parent).stdout
    assert "Output written on main.pdf" in output


def test_latex_escapes(written):
    escaped = r"=a\textbar{}b \_c\_ \textless{}i\textgreater{}d"
    assert escaped in written.with_suffix(".tex").read_text()


def test_speaker_counts_are_columns_and_silence_is_no_speaker(tmp_path):
    def row(label, baseline, count, best, paper=None):
        speakers = {"s1": 0, "s2": 20, "s3": best, "_silence_test": 100}
        return Row(label, "net", baseline, paper, count, {0: result(speakers, seen=())})

    rows = [row("base", 0, 5, 40), row("RFN", 0, 5, 60, PaperFigures(overall=76.6, std=0.6))]
    rows += [row("base", 2, 10, 80), row("RFN", 2, 10, 100)]
    report = report_of(rows, domain_is_speaker=True)
    (by_count, _), [spread] = grids(Summary(report)), further_grids(Summary(report))
    assert by_count.cells == [
        ["Method", "Backbone", "5", "10"],
        ["base", "net", "40.0", "50.0"],
        ["RFN", "net", "45.0", "55.0"],
        ["RFN (paper)", "net", "76.6 ± 0.6", "–"],
    ]
    assert "the 3 test speakers" in spread.caption
    assert spread.cells[1] == ["base", "net", "5", "0.0", "4.0", "10.0", "20.0", "30.0", "40.0"]
    write_report(report, tmp_path / "t")
    assert sorted(path.name for path in tmp_path.glob("*.png")) == [
        "t_ranking.png",
        "t_speakers.png",
        "t_spread.png",
    ]


def test_a_report_opens_with_the_best_row_and_with_what_went_wrong(tmp_path):
    def row(label, b, losses):
        runs = {s: result({"A": 100, "B": b})._replace(losses=losses) for s in (0, 1)}
        return Row(label, "net", 0, runs=runs)

    rows = [
        row("vanilla", 0, [2, 1, 0.5]),
        row("mine", 100, [2, 0.1, 0.1]),
        row("wild", 0, [2, 1, 3]),
    ]
    said = " ".join(write_report(report_of(rows), tmp_path / "my_table").split())
    assert "The best row is mine, whose accuracy is 100.0%. It leads vanilla by 50.0 points" in said
    assert "may be chance. The row vanilla was still improving" in said
    assert "The row wild diverged" in said and "row mine" not in said
    several = report_of([row(label, 0, [2, 1, 3]) for label in "abc"])
    assert "rows a, b and c diverged" in " ".join(write_report(several, tmp_path / "t").split())
    commas = report_of([row(label, 0, [2, 1, 3]) for label in ("a", "a, distilled", "b")])
    assert "rows a; a, distilled and b diverged" in " ".join(conclusion(Summary(commas)))
    latex = (tmp_path / "my_table.tex").read_text()
    assert latex.count(r"\begin{table}") == 1 and r"\label{tab:my-table}" in latex
    assert [line.count("textbf") for line in latex.splitlines() if " & net" in line] == [1, 3, 1]


@pytest.mark.parametrize(
    "settings, losses, diverged",
    [
        ("verification: {margin_ramp: [0.2, 0.5]}", [4, 2, 5, 7, 6, 5, 5, 5], False),
        ("verification: {margin_ramp: null}", [4, 2, 5, 7, 6, 5, 5, 5], True),
        ("verification: {margin_ramp: [0.2, 0.5]}", [4, 2, 5, 7, 6, 5, 5, 9], True),
        ("fine_tune: {epochs: 2, margin: 0.5}", [4, 2, 1, 1, 1, 1, 5, 5], False),
        ("fine_tune: {epochs: 2, margin: null}", [4, 2, 1, 1, 1, 1, 5, 5], True),
    ],
)
def test_a_loss_that_rose_with_the_margin_has_not_diverged(tmp_path, settings, losses, diverged):
    (tmp_path / "config.yaml").write_text(settings)
    easier = _easier_epochs(Run(tmp_path), len(losses))
    run = result({"A": 100, "B": 100})._replace(losses=losses, easier_epochs=easier)
    said = conclusion(Summary(report_of([Row("vanilla", "net", 0, runs={0: run})])))
    assert ("diverged" in " ".join(said)) == diverged
