"""A report's figures, and the notes that every format shows."""

from dataclasses import dataclass

from pyrfn.data.datadir import is_dummy
from pyrfn.data.ledger import HEARD_MARK, NOVELTIES, Novelty, has_heard, leak_note
from pyrfn.errors import some_of
from pyrfn.report.data import OUTSIDE_MARK, Report, Row
from pyrfn.report.statistics import (
    Difference,
    Spread,
    difference,
    real_domains,
    spread,
    worst_difference,
    worst_of,
)

MAX_DOMAIN_COLUMNS = 16
GROUPS = (*NOVELTIES, "overall")


@dataclass(frozen=True)
class RowSummary:
    row: Row
    domains: dict[str, Spread]
    groups: dict[str, Spread]  # those of GROUPS that the row has
    companion: Spread | None
    gain: Difference | None  # None for a baseline
    parameters: int | None
    macs: int | None
    unseen_domains: set[str]
    unseen_gain: Difference | None = None
    worst: Spread | None = None  # of each run's worst domain, where the domains are few
    worst_gain: Difference | None = None

    def real_domain_means(self) -> list[float]:
        return [figure.mean for name, figure in self.domains.items() if not is_dummy(name)]


class Summary:
    def __init__(self, report: Report) -> None:
        for row in report.rows:
            if any(map(has_heard, row.results)):
                row.label = row.label.removesuffix(HEARD_MARK) + HEARD_MARK
        self.report = report
        self.measure = report.measure
        wholes = (row.halved_from or row.test_set for row in report.rows)
        self.test_set = " or ".join(dict.fromkeys(wholes))
        self.rows = [_summarise(row, report) for row in report.rows]
        self.unseen = set().union(*(row.unseen_domains for row in self.rows))
        names = {name for row in self.rows for name in row.domains}
        self.domains = sorted(names, key=lambda name: (name in self.unseen, name))
        self.groups = [group for group in GROUPS if any(group in row.groups for row in self.rows)]
        if "seen" not in self.groups:  # then "unseen" repeats "overall"
            self.groups = self.groups[-1:]
        self.speaker_counts = sorted({row.num_speakers for row in report.rows if row.num_speakers})
        self.domain_noun = "speakers" if report.domain_is_speaker else "domains"
        # Where the domains' names say nothing, or are too many, their spread stands in for them.
        self.shows_spread = report.domain_is_speaker or len(names) > MAX_DOMAIN_COLUMNS
        self.shows_domains = report.columns == "domains" and not self.shows_spread

    @property
    def control(self) -> tuple[str, float] | None:
        """Its name and its figure. Where the rows' features give several, the best counts."""
        found = [
            (run.results["control"]["overall"], run.results["control"]["name"])
            for row in self.report.rows
            for run in row.runs.values()
            if "control" in run.results
        ]
        return (min if self.measure.lower_is_better else max)(found)[::-1] if found else None

    @property
    def corpus(self) -> str:
        return f"{self.report.corpus} ({self.report.description})"

    @property
    def tested_on(self) -> str:
        """The corpus, and the data directory unless that is the usual one."""
        corpus = self.report.corpus
        whole = f"the {self.test_set} set of {corpus}"
        if all(row.halved_from for row in self.report.rows):
            return f"part of {whole}"
        return corpus if self.test_set == "test" else whole

    def series_of(self, row: Row) -> str:
        """A row's label, with its backbone where the table has several."""
        several = len({other.backbone for other in self.report.rows}) > 1
        return f"{row.label} on {row.marked_backbone}" if several else row.label

    def name_of(self, row: Row) -> str:
        return self.series_of(row) + f" with {row.num_speakers} speakers" * bool(row.num_speakers)

    def series(self) -> list[dict[int, RowSummary]]:
        """The rows that differ only in the number of training speakers, by that number."""
        found: list[dict[int, RowSummary]] = []
        by_name: dict[str, list[dict[int, RowSummary]]] = {}
        for one in self.rows:
            if count := one.row.num_speakers:
                namesakes = by_name.setdefault(self.series_of(one.row), [])
                if all(count in line for line in namesakes):
                    found.append({})
                    namesakes.append(found[-1])
                next(line for line in namesakes if count not in line)[count] = one
        return found

    def notes(self) -> list[str]:
        seeds = self.report.seeds
        notes = [
            f"Mean ± standard deviation over seeds {', '.join(map(str, seeds))}."
            if len(seeds) > 1
            else f"One seed ({seeds[0]}), so the spread over seeds is unknown."
        ]
        if self.report.in_turn:
            notes.append(
                "Each domain's figure is from runs that left it out of training. Left out is the "
                "mean of those figures, and Seen is the same runs' mean on their training domains."
            )
        elif self.unseen and "seen" not in self.groups:
            notes.append(f"None of the {self.test_set} {self.domain_noun} is in the training data.")
        elif self.unseen:
            marked = " (*)" if self.shows_domains else ""
            notes.append(f"Unseen in training{marked}: {some_of(sorted(self.unseen), 8)}.")
        notes += [] if self.report.in_turn else self._exceptions()
        if gains := [row.gain for row in self.rows if row.gain]:
            noun, units = self.measure.noun, self._units()
            lone = f" (with one seed, {units} alone)" if any(g.seeds == 1 for g in gains) else ""
            same = "backbone" + " and speakers" * bool(self.speaker_counts)
            same += "".join(f" and {more}" for more in self.measure.baseline_shares)
            notes.append(
                f"Δ is {'the left-out' if self.report.in_turn else 'overall'} {noun} above the "
                f"baseline with the same {same}, with a paired "
                f"95% interval over seeds and {self.test_set} {units}{lone}."
            )
            if any(gain.seeds > 1 for gain in gains):
                notes.append("A row is marked better or worse only if its interval excludes zero.")
        if control := self.control:
            notes.append(f"The control is {control[0]}.")
        outside = dict.fromkeys(name for row in self.report.rows for name in row.outside_data)
        if outside:
            notes.append(f"Rows marked{OUTSIDE_MARK} used outside data: {'; '.join(outside)}.")
        notes += [*filter(None, [self.report.tuning]), *self._facts(), *self.report.checks]
        notes += self._leaks()
        if any(row.paper for row in self.report.rows):
            notes.append("Rows marked 'paper' are the paper's own figures, not measured here.")
        return notes

    def failures(self) -> list[str]:
        return [failure for row in self.report.rows for failure in row.failures]

    def _exceptions(self) -> list[str]:
        """The rows for which a domain that is new to others is not."""
        rows: dict[str, list[str]] = {}
        for row in (row for row in self.report.rows if row.runs):
            novelty = Novelty.read(row.results[0])
            for kind, how in [("seen", "with"), ("adapted", "without")]:
                if names := sorted(name for name in self.unseen if novelty.of(name) == kind):
                    heard = f"has heard {some_of(names)} {how} labels"
                    note = f"{heard}, and counts {'them' if names[1:] else 'it'} as {kind}."
                    rows.setdefault(note, []).append(self.name_of(row))
        return [
            f"{'Each of ' * bool(own[1:])}{'; '.join(own)} {note}" for note, own in rows.items()
        ]

    def _leaks(self) -> list[str]:
        """Each finding once, with its rows unless it is that of all."""
        rows: dict[str, dict[str, None]] = {}
        for row in self.report.rows:
            for results in row.results:
                rows.setdefault(leak_note(results), {})[self.name_of(row)] = None
        if len(rows) == 1:
            return list(rows)
        return [note.replace(":", f" for {'; '.join(own)}:", 1) for note, own in rows.items()]

    def _units(self) -> str:
        runs = (run for row in self.report.rows for run in row.runs.values())
        named = next((run.results["units"] for run in runs if "units" in run.results), None)
        return "domains" if self.report.in_turn else named or self.measure.units

    def _facts(self) -> list[str]:
        """Each fact once, followed by its rows where they differ in it."""
        facts: dict[str, dict[str, list[str]]] = {}
        for row in (row for row in self.report.rows if row.runs):
            for subject, fact in self.measure.facts(next(iter(row.runs.values())).results).items():
                facts.setdefault(subject, {}).setdefault(fact, []).append(self.name_of(row))
        notes = []
        for subject, rows in facts.items():
            parts = [f"{fact} ({'; '.join(names)})" for fact, names in rows.items()]
            notes.append(f"{subject}: {' or '.join(rows if len(rows) == 1 else parts)}.")
        return notes


def _summarise(row: Row, report: Report) -> RowSummary:
    baseline, lower_is_better = report.rows[row.baseline], report.measure.lower_is_better
    results = [run.results for run in row.runs.values()]
    if not results:
        return RowSummary(row, {}, {}, None, None, None, None, set())
    first, runs, compared = results[0], list(row.runs.values()), row is not baseline
    has_worst = (
        not report.domain_is_speaker and 1 < len(real_domains(runs[0])) <= MAX_DOMAIN_COLUMNS
    )
    has_both = "seen" in first and ("unseen" in first) != ("adapted" in first)
    return RowSummary(
        row,
        domains={name: spread([r["domains"][name] for r in results]) for name in first["domains"]},
        groups={name: spread([r[name] for r in results]) for name in GROUPS if name in first},
        companion=spread([r[report.measure.companion]["overall"] for r in results]),
        gain=difference(row, baseline) if compared else None,
        parameters=first["parameters"],
        macs=first["macs"],
        unseen_domains=first["domains"].keys() - first["seen_domains"],
        unseen_gain=difference(row, baseline, "unseen") if compared and has_both else None,
        worst=spread([worst_of(run, lower_is_better) for run in runs]) if has_worst else None,
        worst_gain=worst_difference(row, baseline, lower_is_better)
        if compared and has_worst
        else None,
    )
