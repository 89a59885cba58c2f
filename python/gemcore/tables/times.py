"""Time stamps in the usual spellings, as microseconds since 1970: in UTC, if they have a zone."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gemcore.checks import Bools, Floats, Ints
from gemcore.tables.arrays import from_numpy, to_mask, to_numpy

NO_TIME = np.iinfo(np.int64).min  # NumPy's NaT
SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR

# Where dates lie as numbers.
SPREADSHEET_DAYS, YYYYMMDD, YYYYMMDDHHMMSS = (36_500, 55_000), (1.99e7, 2.1e7), (1.99e13, 2.1e13)
UNIX_TIMES = [(1e9 * 1000**power, 4e9 * 1000**power) for power in range(4)]
DATE_RANGES = [SPREADSHEET_DAYS, YYYYMMDD, YYYYMMDDHHMMSS, *UNIX_TIMES]

_MONTH_NAMES = (
    "january|jan|januar,february|feb|februar,march|mar|mär|mrz|märz,april|apr,may|mai,"
    "june|jun|juni,july|jul|juli,august|aug,september|sept|sep,october|oct|okt|oktober,"
    "november|nov,december|dec|dez|dezember"
)
_MONTHS = {
    name: number
    for number, names in enumerate(_MONTH_NAMES.split(","), 1)
    for name in names.split("|")
}
_MONTH = "|".join(_MONTHS)
_ZONE_HOURS = {"cet": 1, "cest": 2, "mez": 1, "mesz": 2, "bst": 1, "west": 1, "eet": 2, "eest": 3}
_ZONE_HOURS |= {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6}
_ZONE_HOURS |= {"pst": -8, "pdt": -7, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_CLOCK = (
    r"(?P<hour>\d\d?)[:.h-]?(?P<minute>\d\d)(?:[:.-]?(?P<second>\d\d)(?:[.,:](?P<part>\d+))?)?"
    r" ?(?P<half>[ap]\.?m\.?)?"
)
_ZONE = r" ?(?P<zone>[a-z]{0,4}(?:[-+]\d\d?(?::?\d\d)?)?)(?: [a-z]{3,4}| ?[\[(].*[\])])?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_DATES = [
    r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?",
    rf"(?P<first>\d\d?)[-/.](?P<next>\d\d?)[-/.]{_YEAR}",
    rf"(?P<day>\d\d?)(?:st|nd|rd|th)?[-/. ]*(?P<month>{_MONTH})[-/., ]*{_YEAR}",
    rf"(?P<month>{_MONTH})[-/. ]+(?:(?P<day>\d\d?)(?:st|nd|rd|th)?[-/, ]+)?{_YEAR}",
    r"(?P<year>(?:19|20)\d\d)(?P<month>[01]\d)(?P<day>[0-3]\d)",
]
_SPELLINGS = [rf"^{_WEEKDAY}{date}(?:(?:[t ,:_-]+| at ){_CLOCK}{_ZONE})?$" for date in _DATES]
_SPELLINGS.append(r"^(?P<year>\d{4})-(?P<month>\d\d)$")
_SPELLINGS.append("^" + _CLOCK.replace("[:.h-]?", ":") + "$")  # a time of day alone
_ANY_DATE = re.sub(r"\?P<\w+>", "?:", "|".join(_DATES))
_STAMP = re.compile(rf"{_WEEKDAY}(?:{_ANY_DATE}|\d{{4}}-\d\d$|\d\d?:\d\d)(?:[t ,:_+-].*|[ap]m)?")


class Stamps(NamedTuple):
    """Both readings, which differ only for dates like 03/04/2024. NO_TIME where one fails."""

    day_first: Ints
    month_first: Ints
    dated: bool  # false for times of day, and for numbers that lie where no dates do


def is_stamp(cell: str) -> bool:
    return _STAMP.fullmatch(cell.strip().lower()) is not None and not cell.strip().isdecimal()


def parse_stamps(cells: pa.Array) -> Stamps:
    """Of text, by the quickest way that reads it all."""
    first = next((cell.as_py() for cell in cells if cell.is_valid), "")
    stamps = _as_iso(cells, first)
    if not stamps and not cells.null_count and re.match(r"[-/.\d]{6,10} \d", first):
        stamps = _by_distinct_halves(cells)
    return stamps or _by_spelling(cells, first)


def _as_iso(cells: pa.Array, first: str) -> Stamps | None:
    if not re.match(r"\d{4}-", first):
        return None
    zoned = re.search(r"(Z|:\d\d[\d.]*[-+][\d:]+)$", first)
    try:
        times = to_numpy(
            cells.cast(pa.timestamp("us", "UTC" if zoned else None)), np.int64, NO_TIME
        )
    except pa.ArrowInvalid:
        return None
    return Stamps(times, times, True)


def _by_distinct_halves(cells: pa.Array) -> Stamps | None:
    """Dates and times of day recur often, and a pattern is slow to match."""
    halves = pc.split_pattern(cells, " ", max_splits=1).flatten()
    if len(halves) != 2 * len(cells):
        return None
    encoded = halves.dictionary_encode()
    codes = to_numpy(encoded.indices, np.int32).reshape(-1, 2).T.astype(np.int64, order="C")
    dates, clocks = (np.flatnonzero(np.bincount(half)) for half in codes)
    found = np.zeros((2, len(encoded.dictionary)), np.int64)
    texts = encoded.dictionary.take(from_numpy(dates))
    found[:, dates] = _by_spelling(texts, texts[0].as_py())[:2]
    of_day = np.zeros(len(encoded.dictionary), np.int64)
    of_day[clocks] = _times_of_day(encoded.dictionary.take(from_numpy(clocks)))
    if of_day.min() == NO_TIME or found.max(axis=0).min() == NO_TIME:
        return None
    of_day, readings = of_day.take(codes[1]), (each.take(codes[0]) for each in found)
    day_first, month_first = (days + of_day * (days != NO_TIME) for days in readings)
    return Stamps(day_first, month_first, True)


def _times_of_day(cells: pa.Array) -> Ints:
    first = cells[0].as_py()
    seconds = ":%S" * (first.count(":") == 2)
    form = f"%I:%M{seconds} %p" if first[-1] in "mM" else f"%H:%M{seconds}"
    try:
        return np.asarray(to_numpy(pc.strptime(cells, form, "us"), np.int64) % DAY)
    except pa.ArrowInvalid:
        dated = pc.binary_replace_slice(cells, 0, 0, "1970-01-01 ")
        return _by_spelling(dated, dated[0].as_py()).day_first


def _by_spelling(cells: pa.Array, first: str) -> Stamps:
    """Each spelling is tried on the cells that those before it left over."""
    cells = pc.utf8_lower(pc.utf8_trim_whitespace(cells))
    found, left, dated = np.full((2, len(cells)), NO_TIME), np.arange(len(cells)), False
    for spelling in sorted(_SPELLINGS, key=lambda each: not re.match(each, first.lower())):
        if len(cells) == cells.null_count:
            break
        matches = pc.extract_regex(cells, spelling)
        matched = to_mask(matches.is_valid())
        if matched.any():
            found[:, left[matched]] = _from_fields(matches.drop_null())
            dated |= "year" in spelling
            cells, left = cells.filter(matches.is_null()), left[~matched]
    return Stamps(found[0], found[1], dated)


def usual_date(numbers: Floats) -> float:
    """The median, if nearly all the numbers lie where dates of one kind do; or else 0."""
    values = np.sort(numbers[numbers > 0])
    if not len(values):
        return 0.0
    least, most = values[[len(values) // 10, -1 - len(values) // 10]]
    are_dates = any(low < least and most < high for low, high in DATE_RANGES)
    return float(values[len(values) // 2]) if are_dates else 0.0


def stamps_of_numbers(numbers: Floats, usual: float) -> Stamps:
    """The size of the `usual_date` tells their unit. With none, they count seconds."""
    present = np.abs(numbers) < UNIX_TIMES[-1][1]
    values = numbers[present]
    times, dated = np.full(len(numbers), NO_TIME), True
    if SPREADSHEET_DAYS[0] < usual < SPREADSHEET_DAYS[1]:
        micro = np.rint((values - 25_569) * 86_400_000) * 1000
    elif any(low < usual < high for low, high in (YYYYMMDD, YYYYMMDDHHMMSS)):
        date, clock = np.divmod((values * (1e6 if usual < 1e8 else 1)).astype(np.int64), 10**6)
        seconds = clock // 10_000 * 3600 + clock // 100 % 100 * 60 + clock % 100
        times[present] = _calendar(date // 10_000, date // 100 % 100, date % 100, seconds * SECOND)
        return Stamps(times, times, True)
    else:
        unix = [low for low, high in UNIX_TIMES if low < usual < high]
        micro, dated = values * (1e15 / unix[0] if unix else SECOND), bool(unix)
    times[present] = np.rint(micro.clip(-(2.0**60), 2.0**60))
    return Stamps(times, times, dated)


def swap_day_and_month(times: Ints) -> Ints:
    """The other reading of each stamp, where it has one."""
    year, month, day = _date_parts(times)
    swapped = _calendar(year, day, month, times % DAY)
    return np.where((swapped == NO_TIME) | (times == NO_TIME), times, swapped)


def may_repeat(times: Ints) -> Bools:
    """Whether local clocks show these times twice somewhere: in the night before a Sunday of the
    months in which summer time ends."""
    into_week = (times + 4 * DAY + HOUR) % (7 * DAY)  # from 23:00 on Saturday
    return np.asarray((into_week <= 5 * HOUR) & np.isin(_date_parts(times)[1], (4, 10, 11)))


def _date_parts(times: Ints) -> tuple[Ints, Ints, Ints]:
    days = (times // DAY).astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    year, month = np.divmod(months.astype(np.int64), 12)
    return year + 1970, month + 1, (days - months).astype(np.int64) + 1


def _calendar(year: Ints, month: Ints, day: Ints, clock: Ints) -> Ints:
    months = (year - 1970) * 12 + month - 1
    # Few months occur in a block, and NumPy's calendar is slow.
    lowest = months.min(initial=2**40) if len(months) else 0
    span = np.arange(lowest, months.max(initial=lowest) + 2)
    starts = span.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
    days = starts[months - lowest] + day - 1
    real = (month >= 1) & (month <= 12) & (day >= 1) & (days < starts[months - lowest + 1])
    return np.where(real, days * DAY + clock, NO_TIME)


def _from_fields(matches: pa.StructArray) -> Ints:
    fields = {field.name: matches.field(field.name) for field in matches.type}

    def number(name: str, default: int = 0) -> Ints:
        if name not in fields:
            return np.full(len(matches), default)
        encoded = fields[name].dictionary_encode()
        values = [
            _value(name, text) if text else default for text in encoded.dictionary.to_pylist()
        ]
        return np.asarray(np.take(np.array(values, np.int64), to_numpy(encoded.indices, np.int32)))

    hour, minute, second, half = map(number, ("hour", "minute", "second", "half"))
    real = (hour <= 24) & (minute < 60) & (second <= 60)
    hour = np.where(half > 0, hour % 12 + 12 * (half - 1), hour)
    clock = ((hour * 60 + minute - number("zone")) * 60 + second) * SECOND + number("part")
    year = number("year", 1970)
    if "first" in fields:
        first, following = number("first"), number("next")
        readings = [(following, first), (first, following)]
    else:
        readings = [(number("month", 1), number("day", 1))]
    times: Ints = np.stack([_calendar(year, *reading, clock) for reading in readings])
    return np.where(real, times, NO_TIME)


def _value(field: str, text: str) -> int:
    if field == "half":
        return 1 if text[0] == "a" else 2
    if field == "part":
        return int(text[:6].ljust(6, "0"))
    if field == "zone":  # in minutes
        if offset := re.search(r"([-+])(\d\d??):?(\d\d)?$", text):
            return int(offset[1] + "1") * (60 * int(offset[2]) + int(offset[3] or 0))
        return 60 * _ZONE_HOURS.get(text, 0)
    if field == "year" and len(text) == 2:
        return 1970 + (int(text) - 70) % 100
    return _MONTHS.get(text) or int(text)
