"""The values of options, out of their text."""

import argparse
import codecs
import math
import re
from collections.abc import Callable
from typing import Any


def count(low: int, high: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not low <= int(text) <= high:
            raise argparse.ArgumentTypeError(
                f"{text!r} is not a whole number from {low} to {high:,}"
            )
        return int(text)

    return parse


def list_of(parse: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    def parse_all(text: str) -> list[Any]:
        items: list[str] = []
        for item in re.split(r"(?<!\\),", text):
            within = (
                items
                and re.search(r"\b(min|max)\(", items[-1])
                and items[-1].count("(") > items[-1].count(")")
            )
            items.append(f"{items.pop()},{item}" if within else item)
        items = [item.strip().replace("\\,", ",") for item in items]
        if not any(items):
            raise argparse.ArgumentTypeError("it is empty")
        return [parse(item) for item in items if item]

    return parse_all


def _number(text: str) -> float:
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number")


def amount(text: str) -> float:
    if _number(text) < 0:
        raise argparse.ArgumentTypeError(f"{text} is below 0")
    return float(text)


def named_range(text: str) -> tuple[str, tuple[float | None, float | None]]:
    match = re.fullmatch(r"(.+?)\s*(?:<=?([^<>=]+)|>=?([^<>=]+)|=([^=:]*):([^=:]*))", text)
    if not match or not any(match.groups()[1:]):
        raise argparse.ArgumentTypeError(f"{text!r} is not like A=1.5:3, 'A<=3' or 'A>=1.5'")
    low, high = (
        _number(end) if end else None for end in (match[3] or match[4], match[2] or match[5])
    )
    if low is not None and high is not None and low > high:
        raise argparse.ArgumentTypeError(f"in {text!r} the low end is above the high end")
    return match[1], (low, high)


def named_step(text: str) -> tuple[str, float]:
    name, _, step = text.rpartition("=")
    if not name:
        raise argparse.ArgumentTypeError(f"{text!r} is not like A=0.5")
    return name.strip(), amount(step)


def named_delay(text: str) -> tuple[str, float]:
    """With no name, it is that of every setting."""
    return named_step(text) if "=" in text else ("", amount(text))


def equality(text: str) -> tuple[str, float]:
    """The sum is read later, since a column's name may hold a sign."""
    terms, _, total = text.rpartition("=")
    if not terms.strip("= "):
        raise argparse.ArgumentTypeError(f"{text!r} is not like A+B=100")
    return terms.rstrip("= "), _number(total)


def encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name!r} is not a known encoding") from None
    return codecs.lookup(name).name
