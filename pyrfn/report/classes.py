"""A classifier's sections of a report: recall, calibration, confusions and the worst errors."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from statistics import fmean

from pyrfn.data.balance import imbalance, is_unequal
from pyrfn.data.datadir import DataDir, Utterance
from pyrfn.data.pipes import is_pipe
from pyrfn.errors import UserError, some_of
from pyrfn.report.alarms import alarm_grids, alarm_notes
from pyrfn.report.data import Outcome, Report, Row, RunResult
from pyrfn.report.document import Document, Grid, Playlist
from pyrfn.report.grids import fixed
from pyrfn.report.listening import sound_urls, whereabouts
from pyrfn.report.statistics import BALANCED
from pyrfn.report.summary import MAX_DOMAIN_COLUMNS, Summary

MOST_CLASSES = 16  # as columns; of more, the worst are shown
CONFUSIONS = 3  # of each row and domain
ERRORS_OF_A_ROW, ERRORS_IN_ALL = 10, 60


def by_balanced_accuracy(report: Report) -> Report:
    """With that in the place of accuracy, if the classes are unequal and no paper is compared."""
    sizes = next((one.get("class_sizes") for row in report.rows for one in row.results), None)
    if not sizes or not is_unequal(sizes) or any(row.paper for row in report.rows):
        return report

    def balanced(run: RunResult) -> RunResult:
        results = run.results | run.results[BALANCED] | {"metric": BALANCED}
        results["accuracy"] = {"overall": run.results["overall"]}
        if control := results.get("control"):
            results["control"] = control | {"overall": 100 / len(results["class_sizes"])}
        return run._replace(results=results)

    measure = report.measure._replace(
        metric=BALANCED, noun="balanced accuracy", heading="Balanced accuracy"
    )
    rows = [
        replace(row, runs={seed: balanced(run) for seed, run in row.runs.items()})
        for row in report.rows
    ]
    return replace(report, rows=rows, measure=measure)


def class_details(document: Document, summary: Summary) -> Document:
    """The figures of two classes, or the recall of imbalanced ones, join the main tables."""
    rows = [row for row in summary.report.rows if row.runs]
    first = rows[0].results[0] if rows else {}
    sizes, positive = first.get("class_sizes"), first.get("positive_class")
    if not sizes:
        return document
    grids, notes, recall = [*document.grids], [*document.notes], _recall(summary, rows, [*sizes])
    details = [recall, _calibration(summary, rows), _confusions(summary, rows), *document.details]
    if uneven := imbalance(sizes):
        notes.append(f"{uneven} Balanced accuracy, the mean of the classes' recalls, shows that.")
    if positive:
        grids.append(_two_classes(summary, rows, positive))
    elif uneven:
        grids.append(details.pop(0))
    grids += alarm_grids(summary)
    notes += alarm_notes(summary)
    playlists = _worst_errors(summary, rows)
    return document._replace(grids=grids, notes=notes, details=details, playlists=playlists)


def _two_classes(summary: Summary, rows: Sequence[Row], positive: str) -> Grid:
    cells = [["Method", "Domains", "AUC", "Sensitivity", "Specificity"]]
    for row, group in product(rows, summary.groups):
        figures = (row.mean_of(key, group) for key in ("auc", "sensitivity", "specificity"))
        cells.append([summary.name_of(row), group, *map(fixed, figures)])
    return Grid(f"Finding '{positive}' (%) on {summary.tested_on}", cells)


def _recall(summary: Summary, rows: Sequence[Row], classes: list[str]) -> Grid:
    worst = sorted(classes, key=lambda name: min(row.mean_of("recall", name) or 0 for row in rows))
    shown = sorted(worst[:MOST_CLASSES])
    cells = [["Method", "Accuracy", "Balanced", *shown]]
    for row in rows:
        recalls = (row.mean_of("recall", name) for name in shown)
        plain = fmean(one.get("accuracy", one)["overall"] for one in row.results)
        figures = map(fixed, [plain, row.mean_of(BALANCED, "overall"), *recalls])
        cells.append([summary.name_of(row), *figures])
    which = (
        "each class" if shown == classes else f"the worst {len(shown)} of {len(classes)} classes"
    )
    return Grid(f"Accuracy, and the recall of {which} (%), on {summary.tested_on}", cells, 1)


def _calibration(summary: Summary, rows: Sequence[Row]) -> Grid:
    kinds = {"calibration_error": "", "calibrated_error": ", calibrated"}
    columns = {
        f"{group.capitalize()}{suffix}": [row.mean_of(key, group) for row in rows]
        for key, suffix in kinds.items()
        for group in summary.groups
    }
    columns = {head: own for head, own in columns.items() if set(own) != {None}}
    lines = zip(
        map(summary.name_of, rows), *(map(fixed, own) for own in columns.values()), strict=True
    )
    caption = "Calibration error (%): the mean gap between an answer's probability and its accuracy"
    return Grid(f"{caption}, on {summary.tested_on}", [["Method", *columns], *map(list, lines)], 1)


def _confusions(summary: Summary, rows: Sequence[Row]) -> Grid:
    cells = [["Method", "Domain", "Commonest confusions", "Errors", "Answers"]]
    for row in rows:
        outcomes = [one for run in row.runs.values() for one in run.outcomes]
        answers = Counter(one.domain for one in outcomes)
        mistakes = {domain: Counter[str]() for domain in sorted(answers)}
        for one in filter(_is_wrong, outcomes):
            mistakes[one.domain][f"{one.label} as {one.predicted}"] += 1
        worst = sorted(mistakes, key=lambda domain: -mistakes[domain].total())
        for domain in sorted(
            worst[: MAX_DOMAIN_COLUMNS if not summary.shows_spread else CONFUSIONS]
        ):
            pairs = (f"{pair} ({n})" for pair, n in mistakes[domain].most_common(CONFUSIONS))
            counts = f"{mistakes[domain].total():,}", f"{answers[domain]:,}"
            cells.append([summary.name_of(row), domain, some_of(pairs), *counts])
    which = f"the {summary.domain_noun} with most errors" if summary.shows_spread else "domain"
    return Grid(f"Confusions by {which}, over all seeds, on {summary.tested_on}", cells, 3)


def _worst_errors(summary: Summary, rows: Sequence[Row]) -> list[Playlist]:
    share = max(min(ERRORS_OF_A_ROW, ERRORS_IN_ALL // len(rows)), 1)
    clips = {place: _clips(row) for place, row in {row.test_dir: row for row in rows}.items()}
    cells, heard = [["Method", "Label", "Answer", "Domain", "Clip", "Probability"]], []
    for row in rows:
        wrong = filter(_is_wrong, next(iter(row.runs.values())).outcomes)
        for one in sorted(wrong, key=lambda one: -one.probability)[:share]:
            clip = clips[row.test_dir].get(one.utterance)
            names = [summary.name_of(row), one.label, one.predicted, one.domain]
            cells.append(
                [*names, whereabouts(clip) if clip else one.utterance, fixed(one.probability, 3)]
            )
            heard.append(clip if clip and (row.runs_pipes or not is_pipe(clip.source)) else None)
    urls = sound_urls(filter(None, heard))
    explanation = (
        "The wrong answers of which each row's first seed was surest. Some may be wrong labels."
    )
    sounds = [urls[clip] if clip else "" for clip in heard]
    return [Playlist(Grid("Worst errors", cells, 5), sounds, explanation)] if heard else []


def _clips(row: Row) -> dict[str, Utterance]:
    with suppress(UserError):  # a report needs only the results, so the data may be gone
        return {one.id: one for one in DataDir(row.test_dir).utterances} if row.test_dir else {}
    return {}


def _is_wrong(outcome: Outcome) -> bool:
    return outcome.label != outcome.predicted
