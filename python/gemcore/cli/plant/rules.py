"""The options that say what may be advised, matched to a table's columns."""

import math
import re
from collections.abc import Iterable
from typing import Any

from gemcore.cli.console import MISUSED, CommandError
from gemcore.cli.options import Range
from gemcore.optimize import Categorical, Integer, Real
from gemcore.tables import Column
from gemcore.tables.catalog import Catalog
from gemcore.tables.spelling import fold, listed, meant_by, without_unit


def among(reader: Catalog, flag: str, names: Iterable[str], allowed: list[Column]) -> set[str]:
    found, known = {reader.column(name).name for name in names}, [column.name for column in allowed]
    if stray := min(found.difference(known), default=None):
        raise CommandError(f"{flag} names {stray!r}, which is not one of {listed(known)}", MISUSED)
    return found


def spelled(reader: Catalog, text: str) -> str:
    """A column's name as the table has it, or a formula without its spaces."""
    column = reader.find(text)
    return column.name if column else "".join(text.split())


def column_ranges(reader: Catalog, given: list[tuple[str, Range]]) -> dict[str, Range]:
    return merged_ranges((spelled(reader, name), ends) for name, ends in given)


def merged_ranges[Name](given: Iterable[tuple[Name, Range]]) -> dict[Name, Range]:
    """Two ranges of one column must both hold."""
    ranges: dict[Name, Range] = {}
    for name, ends in given:
        lows, highs = (
            [end for end in pair if end is not None]
            for pair in zip(ends, ranges.get(name, ends), strict=True)
        )
        if lows and highs and max(lows) > min(highs):
            raise CommandError(f"the ranges given for {name!r} do not meet", MISUSED)
        ranges[name] = max(lows, default=None), min(highs, default=None)
    return ranges


def domain_of(
    column: Column, ends: Range | None, whole: bool, step: float | None, log: bool
) -> Any:
    if column.kind == "category":
        if ends or whole or log or step is not None:
            raise CommandError(f"{column.name!r} holds categories, so it has no range", MISUSED)
        return Categorical()
    low, high = ends or (None, None)
    if whole and not log and step is None:
        if low is not None and high is not None and math.ceil(low) > high:
            raise CommandError(f"the --bounds of {column.name!r} hold no --integer", MISUSED)
        return Integer(
            None if low is None else math.ceil(low), None if high is None else math.floor(high)
        )
    if whole:
        raise CommandError(
            f"{column.name!r} is an --integer, so it has no other step or scale", MISUSED
        )
    return Real(low, high, step=step, log=log)


def delays_of(
    reader: Catalog,
    flag: str,
    given: list[tuple[str, float]],
    settings: list[Column],
    context: list[Column],
) -> dict[str, float]:
    named = {reader.column(name).name: rows for name, rows in given if name}
    among(reader, flag, named, settings + context)
    return {column.name: rows for name, rows in given if not name for column in settings} | named


def coefficients_of(terms: str, settings: list[str]) -> dict[str, float]:
    """From a sum such as `A + 2*B - C`."""
    spellings = sorted({*settings, *map(without_unit, settings)}, key=len, reverse=True)
    names = {fold(text): name for text in spellings if (name := meant_by(text, settings))}
    factor, choice = r"(?:([0-9]*\.?[0-9]+(?:e[-+]?[0-9]+)?)\*)?", "|".join(map(re.escape, names))
    term = re.compile(rf"([-+]?){factor}({choice or '(?!)'})(?=[-+]|$)")
    coefficients, rest = dict.fromkeys(settings, 0.0), fold(terms)
    while rest:
        if not (match := term.match(rest)):
            raise CommandError(
                f"--equal: {terms!r} is not a weighted sum of {listed(settings)}", MISUSED
            )
        coefficients[names[match[3]]] += float(match[1] + (match[2] or "1"))
        rest = rest[match.end() :]
    return coefficients
