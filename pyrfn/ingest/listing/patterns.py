"""`--path-pattern`: what the parts of a file's path mean, as in `{label}_{speaker}_*`."""

import re
from pathlib import PurePath
from unicodedata import normalize

from pyrfn.errors import UserError, suggest

FIELDS = ("label", "domain", "group", "speaker", "session", "split")
MAX_WILDCARDS = 8  # more could make matching slow
PART = re.compile(r"\{([^{}]*)\}|\*+")


class PathPattern:
    """It is matched against the end of a path, with or without the file's suffix.

    A field takes as little as it can, or as much with a plus: `{label+}`. None takes a slash.
    """

    def __init__(self, text: str) -> None:
        self.text = normalize("NFC", text.replace("\\", "/")).removeprefix("./")
        self.fields: list[str] = []
        lazy, greedy, end = "", "", 0
        for part in PART.finditer(self.text):
            literal, end = re.escape(self.text[end : part.start()]), part.end()
            if part[1] is None:
                lazy, greedy = f"{lazy}{literal}[^/]*?", f"{greedy}{literal}[^/]*?"
                continue
            name = part[1].removesuffix("+")
            if name not in FIELDS or name in self.fields:
                advice = "name it once" if name in FIELDS else suggest(name, FIELDS)
                raise UserError(
                    f"--path-pattern: cannot use '{part[0]}'; {advice} (* passes over a part)"
                )
            self.fields.append(name)
            lazy += f"{literal}(?P<{name}>[^/]+{'?' * (name == part[1])})"
            greedy += f"{literal}(?P<{name}>[^/]+)"
        if len(PART.findall(self.text)) > MAX_WILDCARDS:
            raise UserError(f"--path-pattern: past the limit of {MAX_WILDCARDS} fields and stars")
        tail = re.escape(self.text[end:])
        self._lazy, self._greedy = (re.compile(one + tail, re.IGNORECASE) for one in (lazy, greedy))

    def match(self, path: PurePath) -> dict[str, str] | None:
        return self._match(self._lazy, path)

    def is_ambiguous(self, path: PurePath) -> bool:
        return self._match(self._greedy, path) != self.match(path)

    def _match(self, expression: re.Pattern[str], path: PurePath) -> dict[str, str] | None:
        end = normalize("NFC", "/".join(path.parts[-1 - self.text.count("/") :]))
        found = expression.fullmatch(end.removesuffix(path.suffix)) or expression.fullmatch(end)
        return found.groupdict() if found else None
