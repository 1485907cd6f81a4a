"""The page and the summary of `pyrfn audit`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from pyrfn.data.balance import imbalance
from pyrfn.data.datadir import Utterance
from pyrfn.report.control import unbeaten_control
from pyrfn.report.document import Document, Grid, Playlist
from pyrfn.report.listening import SECONDS, sound_urls, whereabouts
from pyrfn.report.page import as_html

MOST_LABELS, MOST_OTHERS = 200, 50  # clips on the page
WEAK_AGREEMENT = 70

Audit = Mapping[str, Any]


def doubted(found: Audit) -> list[dict[str, Any]]:
    return [line for line in found["labels"] if line["suggested"] != line["label"]]


def findings(found: Audit) -> list[str]:
    counts = {
        "Doubtful labels": doubted(found),
        "sets of duplicates": found["duplicates"],
        **{f"{kind} files": found[kind] for kind in ("silent", "clipped", "unreadable")},
    }
    lines = [", ".join(f"{name}: {len(own):,}" for name, own in counts.items()) + "."]
    if found["agreement"] is None:
        lines.append("No label was judged, since that needs two classes with three clips each.")
    elif fault := unbeaten_control(found):
        lines.append(f"No label is doubted, since a classifier fitted to the other clips {fault}.")
    else:
        lines.append(
            f"A classifier fitted to the other clips agrees with {found['agreement']:.1f}% of "
            f"{found['judged']:,} labels."
            + " It finds these classes hard, so many doubts will be its own mistakes."
            * (found["agreement"] < WEAK_AGREEMENT)
        )
    if uneven := imbalance(found["class_sizes"]):
        lines.append(uneven)
    return lines


def audit_page(found: Audit, clips: Mapping[str, Utterance], name: str, command: str) -> str:
    labels = {line["utterance"]: line["label"] for line in found["labels"]}

    def playlist(
        caption: str, why: str, heads: list[str], rows: Sequence[list[str]], most: int = MOST_OTHERS
    ) -> Playlist:
        """Each row is an utterance and then its own cells."""
        shown = [clips[row[0]] for row in rows[:most]]
        cells = [[labels[key], *own, key, whereabouts(clips[key])] for key, *own in rows[:most]]
        rest = f" These are the first {most} of {len(rows):,}." * (len(rows) > most)
        grid = Grid(caption, [["Label", *heads, "Utterance", "Clip"], *cells], len(heads) + 3)
        urls = sound_urls(shown)
        return Playlist(grid, [urls[one] for one in shown], why + rest)

    doubts = [[one["utterance"], one["suggested"], f"{one['score']:.2f}"] for one in doubted(found)]
    copies = [[key, str(n)] for n, own in enumerate(found["duplicates"], start=1) for key in own]
    clipped = [[key, f"{share:.1f}"] for key, share in found["clipped"].items()]
    silent = [[key] for key in found["silent"]]
    playlists = [
        playlist(
            "Doubtful labels", "The worst first.", ["Suggested", "Score"], doubts, MOST_LABELS
        ),
        playlist("Duplicates", "One sound, perhaps at another level or rate.", ["Set"], copies),
        playlist("Silent files", "Their labels are not judged.", [], silent),
        playlist("Clipped files", "Their peaks are cut flat.", ["Samples clipped (%)"], clipped),
    ]
    suspect = Counter(line["label"] for line in doubted(found))
    sizes = ([label, f"{n:,}", f"{suspect[label]:,}"] for label, n in found["class_sizes"].items())
    grids = [Grid("Classes", [["Class", "Clips", "Doubted"], *sizes], 1)]
    if faults := found["unreadable"]:
        grids.append(Grid("Unreadable files", [["Utterance", "Fault"], *map(list, faults.items())]))
    notes = [
        f"The page holds the first {SECONDS} s of each clip. labels.csv and audit.json list all."
    ]
    document = Document(
        "Audit", f"{name}, {found['utterances']:,} clips", command, grids, notes, [],
        findings(found), playlists=[one for one in playlists if one.sounds],
    )  # fmt: skip
    return as_html(document)
