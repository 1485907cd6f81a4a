"""Which column of a user's list plays which role: `--columns`, or else the usual names."""

import re
from collections.abc import Mapping, Sequence

from pyrfn.errors import UserError, suggest

# The usual names of each role's column, best first, without case, blanks or punctuation.
USUAL_NAMES = {
    "path": "path filepath audiopath audiofilepath wavpath relativepath filename file fname "
    "slicefilename audiofile wavfile audio wav beginfile beginpath",
    "label": "label class category scenelabel classname labelname labels scene keyword word "
    "target classid labelid annotation species",
    "speaker": "speaker speakerid speakername spk spkid clientid",
    "domain": "domain domainid domainname device deviceid devicename recordingdevice sourcelabel "
    "microphone mic genre",
    "group": "group groupid groupname groupno groupnumber groups session sessionid recordingid "
    "fsid srcfile identifier fold",
    "split": "split splitname subset set partition usage istest istrain",
    "start": "start starttime starts startsec startseconds starttimes startms begin begintime "
    "begintimes onset offset",
    "end": "end endtime ends endsec endseconds endtimes endms stop stoptime offset",
    "duration": "duration durations durationsec durationms",
}
ROLES = tuple(USUAL_NAMES)


def parse_columns(text: str) -> dict[str, str]:
    """From `path=file_name label=Sound class group=`, where nothing after `=` means no column."""
    typed = {}
    for assignment in filter(None, re.split(r"[\s,]+(?=\w+=)", text.strip())):
        role, equals, name = assignment.partition("=")
        if not equals:
            raise UserError(f"--columns: write ROLE=NAME, as in \"label=class\", not '{role}'")
        if role not in ROLES:
            raise UserError(f"--columns: '{role}' is not a role; {suggest(role, ROLES)}")
        typed[role] = name
    return typed


def assign_roles(header: Sequence[str], typed: Mapping[str, str]) -> dict[str, int]:
    """Each role's column, for the roles that have one."""
    names = [plain(name) for name in header]
    roles = {role: names.index(plain(n)) for role, n in typed.items() if n and plain(n) in names}
    untyped = [role for role in ROLES if role not in typed]
    if "slicefilename" in names:  # UrbanSound8K's times are those at which its files were cut
        untyped = [role for role in untyped if role not in ("start", "end")]
    for role in untyped:
        free = [name for name in USUAL_NAMES[role].split() if name in names]
        if found := [i for name in free if (i := names.index(name)) not in roles.values()]:
            roles[role] = found[0]
    if "start" not in roles or "end" in roles:
        roles.pop("duration", None)
    if "split" in roles and "group" in untyped and names[roles.get("group", 0)] == "fold":
        roles.pop("group", None)  # folds cut across a given split
    return roles


def plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()
