"""Slips in the names of classes and domains, each of which would become one more of them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from decimal import Decimal

from pyrfn.data.tables import Table
from pyrfn.errors import UserError

# What spreadsheets, pandas and databases write for no value. `none` and `null` can be classes.
NO_VALUE = re.compile(r"#(N/A|NV|[A-Z/0]+[!?])|Err:\d+|[Nn]/[Aa]|NaN|nan|<NA>|NULL|\\N|\"\"")
NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")


def checked_names(table: Table, known: Iterable[str] = ()) -> dict[str, str]:
    """The table's values, with each run of blanks as one space.

    Args:
        known: names from training, which the table must not spell in another way.
    """
    _refuse_further_columns(table)
    names = {key: " ".join(value.split()) for key, value in table.items()}
    first_keys = {name: key for key, name in reversed(names.items())}
    known = set(known)
    spellings = {plain(name): (name, "in training") for name in known}
    for name in dict.fromkeys(names.values()):
        key = first_keys[name]
        if NO_VALUE.fullmatch(name):
            raise UserError(
                f"{table.place(key)}: '{name}' stands for a missing value; give '{key}' a real "
                "one, or delete the line and run utils/fix_data_dir.sh"
            )
        other, where = spellings.setdefault(plain(name), (name, table.elsewhere(key)))
        if other != name and name not in known:
            look_alike = unicodedata.normalize("NFC", name) == unicodedata.normalize("NFC", other)
            shown = ascii if look_alike else repr
            raise UserError(
                f"{table.place(key)}: {shown(name)} is spelt {shown(other)} {where}; "
                "use one spelling or, if they do differ, give them clearly different names"
            )
    return names


def refuse_several_labels(places: Mapping[str, str]) -> None:
    """`places` has a place for each label. One name may hold a comma, as "Chirp, tweet" does."""
    parts = {
        label: frozenset(
            filter(None, (plain(one.strip("[]{} ")) for one in re.split("[,;|]", label)))
        )
        for label in places
    }
    counts = Counter(parts.values())
    for label, own in parts.items():
        is_list = re.search(r"[,;|]\S|^[\[{]", label) and not NUMBER.fullmatch(label)
        if len(own) > 1 and (
            is_list or counts[own] > 1 or any(counts[frozenset([n])] for n in own)
        ):
            raise UserError(
                f"{places[label]}: '{label}' looks like several labels, and a clip can have only "
                "one; choose one or, if this is a class of its own, name it without , ; or |"
            )


def _refuse_further_columns(table: Table) -> None:
    """A spreadsheet's column of notes, after a tab, would divide a class."""
    if not any("\t" in value for value in table.values()):
        return
    first_keys: dict[str, str] = {}
    for key, value in table.items():
        other = first_keys.setdefault(value.partition("\t")[0], key)
        if value.split() != table[other].split():
            odd = key if "\t" in value else other
            raise UserError(
                f"{table.place(odd)}: {table[odd]!r} holds a tab; remove the further column "
                "or, if this is one name, write it with a space"
            )


def plain(name: str) -> str:
    """The same for two spellings of a name: `Dog bark` and `dog_bark`, or `1`, `01` and `1.0`."""
    visible = "".join(letter for letter in name if unicodedata.category(letter) != "Cf")
    bare = unicodedata.normalize("NFKC", visible).casefold().rstrip(",;.").strip("\"' ")
    if NUMBER.fullmatch(bare):
        number = Decimal(bare.replace(",", "."))
        return "{}/{}".format(*number.as_integer_ratio()) if len(bare) < 100 else bare
    return re.sub(r"(?<=\w)[ _-]+(?=[^\W_])", " ", bare)
