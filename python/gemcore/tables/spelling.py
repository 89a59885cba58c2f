"""The ways in which people write one name, one number or a missing value."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from itertools import islice

_MISSING = frozenset(
    ["", "?", "na", "n/a", "n.a.", "nan", "null", "<na>", "\\n", "#na", "#n/a"]
    + [f"#{error}" for error in ("div/0!", "value!", "ref!", "num!", "null!", "name?")]
)
# These can be real categories: "none" is a kind of fault, and "-" is the opposite of "+".
_MISSING_NUMBER = _MISSING | {"-", "--", "---", "–", "—", ".", "-nan", "nat", "none", "nil"}
_MISSING_NUMBER |= {"missing", "nodata"}
# What historians and instruments log in place of a reading, without case and spaces.
_STATUS = re.compile(
    r"bad(?:input|value|data|quality|pv|total|[^a-z].*)?|.*(?:error|fail|timeout|timedout|shutdown|invalid|unavailable|nogooddata|o(?:ver|utof)range"
    r"|underrange|outofserv|notconnect|disconnect|offline|scanoff|ptcreated|intfshut|#q?nan|#ind).*"
    r"|err[-:.]?[0-9]*|configure|calibrating|noresult|nosample|nosignal|overflow|questionable|[#*]+"
)
MISSING_CODES = (-999.0, -999.25, -999.9, -999.99, -9999.0, -9999.9, -9999.99, -99999.0, -999999.0)


def _number_pattern(decimal: str, group: str) -> re.Pattern[str]:
    whole = rf"[0-9]*|[1-9][0-9]{{0,2}}(?:(?:[{group} '’][0-9]{{3}})+|(?:,[0-9]{{2}})+,[0-9]{{3}})"
    return re.compile(
        rf"[-+]?(?=[{decimal}]?[0-9])(?:{whole})(?:[{decimal}][0-9]*)?(?:[eE][-+]?[0-9]+)?"
    )


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_NEGATIVE = re.compile(r"\(([^-+]+)\)|([^-+]+)-")  # as accountants write it
_UNIT = re.compile(r"(?<=\S) ?(?:\([^()]*\)|\[[^\[\]]*\])$")


def fold(text: str) -> str:
    """What is left of a name or label when case and spaces do not count."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split()).strip("\0\ufeff")


def without_unit(name: str) -> str:
    """Such as Flow, for Flow (m3/h) or Flow [m3/h]."""
    return _UNIT.sub("", name)


def meant_by(text: str, names: Collection[str]) -> str | None:
    """The one name that `text` spells: whole, or else without its unit."""
    wanted = fold(text)
    found = [name for name in names if fold(name) == wanted]
    found = found or [name for name in names if without_unit(fold(name)) == wanted]
    return found[0] if len(found) == 1 else None


def is_missing_text(cell: str) -> bool:
    return fold(cell) in _MISSING


def is_missing_number(cell: str) -> bool:
    return fold(cell) in _MISSING_NUMBER


def is_status(cell: str) -> bool:
    """Whether the cell is known to stand for a lost reading, in a column that holds numbers."""
    return len(cell) < 80 and _STATUS.fullmatch(fold(cell)) is not None


def typed_text(number: float | str) -> str:
    """A typed number as text that has one reading: 1.2340, whose point cannot group thousands."""
    text = str(number).removesuffix(".0")
    return text + "0" if text[-4:-3] == "." and text[-3:].isdecimal() else text


def parse_number(cell: str, decimal: str) -> float | None:
    """The value of `cell` where `decimal` is the decimal mark, or None if it is no number."""
    text = unicodedata.normalize("NFKC", cell).strip().replace("−", "-")
    if negative := _NEGATIVE.fullmatch(text):
        text = "-" + (negative[1] or negative[2])
    if not _NUMBER[decimal].fullmatch(text) or (decimal == "," and text.count(",") > 1):
        return None
    return float(re.sub(rf"[^-+0-9eE{decimal}]", "", text).replace(",", "."))


def is_number(cell: str) -> bool:
    if _NUMBER["."].fullmatch(cell):
        return True
    return parse_number(cell, ".") is not None or parse_number(cell, ",") is not None


def decimal_mark(cells: Iterable[str]) -> str:
    """The mark that the cells prove, or "" if, like 12 and 1,234, they can be read both ways."""
    votes = (
        (parse_number(cell, ".") is not None) - (parse_number(cell, ",") is not None)
        for cell in cells
        if "." in cell or "," in cell
    )
    balance = sum(islice(filter(None, votes), 15))
    return "." if balance > 0 else "," if balance < 0 else ""


def shown(text: str) -> str:
    """A cell as an error message quotes it."""
    return repr(text if len(text) <= 40 else text[:40] + "...")


def listed(names: Iterable[str], most: int = 60) -> str:
    """Names as a message lists them."""
    names = list(names)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(name[:60] for name in names[:most]) + more
