"""Formulas over columns, such as kwh/load or flow>0. They are data: none is run as code."""

import ast
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gemcore._native import core
from gemcore.checks import Floats, Ints
from gemcore.exports.clock import numbers_of, stamps_of
from gemcore.tables import Column, Rows, TableError
from gemcore.tables.arrays import from_numpy, from_texts
from gemcore.tables.catalog import Catalog
from gemcore.tables.spelling import fold, listed, parse_number, typed_text, without_unit
from gemcore.tables.times import NO_TIME, parse_stamps

MAX_LENGTH = 1000

_FUNCTIONS: dict[str, Any] = {"abs": np.abs, "sqrt": np.sqrt, "exp": np.exp, "log": np.log}
_FUNCTIONS |= {"log10": np.log10, "min": np.minimum, "max": np.maximum}
_ARITHMETIC: dict[Any, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
}
_ARITHMETIC |= {ast.Pow: np.power, ast.Mod: np.mod, ast.USub: np.negative, ast.UAdd: np.positive}
_ORDERS = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}
_SPELLINGS = {"^": "**", "=": "==", "<>": "!=", "≤": "<=", "≥": ">=", "&": " and ", "|": " or "}
_SPELLINGS |= {"&&": " and ", "||": " or ", "−": "-", "×": "*"}
_KEYWORDS = ("and", "or", "not")
_TOKEN = r"""`[^`]+`|'[^']*'|"[^"]*"|[0-9.]+(?:e[-+]?[0-9]+)?(?!\w)|\w+|[<>=!]=|<>|&&|\|\||\S"""
_TEXT_AS_NUMBER = "text is used as a number; it can only be compared, as in fuel=='gas'"


class FormulaError(ValueError):
    """A formula cannot be read, or does not suit its columns."""


@dataclass(frozen=True)
class _Cells:
    """A column's, which are words, numbers or times according to what is done with them."""

    values: NDArray[Any]
    column: Column
    day_first: bool

    @property
    def are_text(self) -> bool:
        return bool(self.values.dtype == object)

    def numbers(self) -> Floats:
        """An identifier or a code is read as text, even if it is a number."""
        if not self.are_text:
            return self.values
        if not self.column.numeric:
            raise TypeError(_TEXT_AS_NUMBER)
        return numbers_of(self._arrow(), self.column.decimal)

    def times(self) -> Floats:
        stamps = stamps_of(self._arrow(), self.column.decimal, None)
        times = stamps.day_first if self.day_first else stamps.month_first
        if self.column.numeric and not stamps.dated and (times != NO_TIME).any():
            raise TypeError(f"{self.column.name} holds no dates, so it is compared with a number")
        return np.where(times == NO_TIME, np.nan, times)

    def _arrow(self) -> Any:
        values = self.values
        return from_texts(cell or "" for cell in values) if self.are_text else from_numpy(values)


class Formula:
    """`columns` are those that it reads. Called on rows, it gives numbers, with 1 for true.

    A result is NaN if a value that it rests on is missing, or if it is not finite.
    """

    def __init__(self, text: str, table: Catalog) -> None:
        self.text, self.columns = text, list[str]()
        if len(text) > MAX_LENGTH:
            raise FormulaError(f"a formula is over {MAX_LENGTH:,} characters, which is the limit")
        if not re.search(r"[-+*/<>=^(`≤≥−×%]", text) and not text.lower().startswith("not "):
            table.column(text)  # a mistyped name is no formula
        try:
            self._tree = ast.parse(self._with_plain_names(table).strip(), mode="eval").body
        except SyntaxError, RecursionError:
            raise FormulaError(f"{text!r} is neither a column nor a formula") from None
        if not self.columns:
            raise FormulaError(f"the formula {text!r} names no column")
        self._known = {name: replace(table.column(name)) for name in self.columns}
        self.is_test = isinstance(self._tree, ast.Compare | ast.BoolOp) or (
            isinstance(self._tree, ast.UnaryOp) and isinstance(self._tree.op, ast.Not)
        )
        kinds = {name: column.kind for name, column in self._known.items()}
        self({name: np.empty(0, float if kinds[name] == "number" else object) for name in kinds})

    def __call__(self, rows: Rows, day_first: bool = False) -> Floats:
        import simpleeval

        names = {
            f"c{place}": _Cells(rows[name], self._known[name], day_first)
            for place, name in enumerate(self.columns)
        }
        operators: dict[Any, Any] = {kind: _on_numbers(f) for kind, f in _ARITHMETIC.items()}
        operators[ast.Not] = _on_numbers(lambda x: np.where(np.isnan(x), x, x == 0))
        functions = {name: _on_numbers(function) for name, function in _FUNCTIONS.items()}
        evaluator = simpleeval.SimpleEval(operators, functions, names)
        # Only these kinds of node are known. Tests work on whole columns, as Python's own do not.
        kept = (ast.Name, ast.Constant, ast.UnaryOp, ast.BinOp, ast.Call)
        evaluator.nodes = {kind: evaluator.nodes[kind] for kind in kept}

        def value(node: ast.AST) -> Any:
            return evaluator.eval(self.text, node)

        evaluator.nodes[ast.Compare] = lambda node: _chain(node, value)
        evaluator.nodes[ast.BoolOp] = lambda node: _logic(node.op, list(map(value, node.values)))
        try:
            with np.errstate(all="ignore"):
                found = _number(value(self._tree))
        except simpleeval.InvalidExpression, RecursionError, OverflowError:
            known = f"+ - * / ^, comparisons, and, or, not, {listed(_FUNCTIONS)}"
            raise FormulaError(f"{self.text!r} uses more than a formula can: {known}") from None
        except TypeError as error:
            raise FormulaError(f"in {self.text!r}, {error}") from None
        return np.where(np.isfinite(found), found, np.nan)

    def _with_plain_names(self, table: Catalog) -> str:
        """A column's name may hold spaces and signs, so the longest name that fits is taken."""
        whole, text = [column.name for column in table.columns], fold(self.text)
        names = [name for name in [*whole, *map(without_unit, whole)] if fold(name) in text]
        names = [name for name in names if not name.isidentifier() and not name.isdecimal()]
        spelled = (r"\s*".join(map(re.escape, n.split())) for n in sorted(names, key=len)[::-1])
        pattern = "".join(rf"{name}(?!\w)|" for name in spelled) + _TOKEN

        def plain(match: re.Match[str]) -> str:
            token, called = match[0], self.text[match.end() :].lstrip().startswith("(")
            if token.lower() in _KEYWORDS or (called and token.lower() in _FUNCTIONS):
                return token.lower()
            is_name = token.isidentifier() or (token[0] == "`" and len(token) > 1)
            if not is_name and (token.isdecimal() or not table.find(token)):
                return _SPELLINGS.get(token, token)
            if called and not table.find(token):
                raise FormulaError(
                    f"{self.text!r} is no column, and {token!r} is not one of the functions "
                    f"{listed(_FUNCTIONS)}. The columns are {listed(c.name for c in table.columns)}"
                )
            try:
                name = table.column(token.strip("`")).name
            except TableError as error:
                if not self.text[: match.start()].rstrip().endswith("="):
                    raise
                hint = f"If {token} is a word, it needs quotes that the shell leaves"
                raise TableError(f"{error}. {hint}, as in \"fuel=='gas'\"") from None
            self.columns += [] if name in self.columns else [name]
            return f" c{self.columns.index(name)} "

        return re.sub(pattern, plain, self.text, flags=re.IGNORECASE)


def _number(value: Any) -> Floats:
    if isinstance(value, _Cells):
        return value.numbers()
    if not isinstance(value, int | float) and np.asarray(value).dtype.kind != "f":
        raise TypeError(_TEXT_AS_NUMBER)
    return np.asarray(value, np.float64)


def _on_numbers(function: Any) -> Callable[..., Any]:
    def apply(*values: Any) -> Any:
        numbers = list(map(_number, values))
        if function in (np.minimum, np.maximum) and numbers:
            return reduce(function, numbers)
        if len(numbers) != getattr(function, "nin", 1):
            raise TypeError("a function has the wrong number of arguments")
        return function(*numbers)

    return apply


def _logic(kind: ast.boolop, values: list[Any]) -> Floats:
    """As in SQL: a test of a missing value decides nothing, but another test may."""
    tests = np.array(np.broadcast_arrays(*map(_number, values)))
    unknown, is_or = np.isnan(tests), isinstance(kind, ast.Or)
    decided = (((tests != 0) == is_or) & ~unknown).any(axis=0)
    return np.where(decided, is_or, np.where(unknown.any(axis=0), np.nan, not is_or))


def _chain(node: ast.Compare, value: Callable[[ast.AST], Any]) -> Floats:
    sides = [value(side) for side in (node.left, *node.comparators)]
    tests = list(map(_compare, node.ops, sides[:-1], sides[1:], strict=True))
    return tests[0] if len(tests) == 1 else _logic(ast.And(), tests)


def _compare(kind: ast.cmpop, left: Any, right: Any) -> Floats:
    tests: dict[Any, Any] = {ast.Eq: operator.eq, ast.NotEq: operator.ne, **_ORDERS}
    if type(kind) not in tests:
        raise TypeError("the comparisons are == != < <= > >=")
    columns = [side for side in (left, right) if isinstance(side, _Cells)]
    is_quoted = isinstance(left, str) or isinstance(right, str)
    if any(c.column.role == "time" and (is_quoted or not c.column.numeric) for c in columns):
        left, right = _as_times(left), _as_times(right)
    elif type(kind) in _ORDERS or not (is_quoted or any(c.are_text for c in columns)):
        left, right = _number(left), _number(right)
    else:
        left, right = (side.values if isinstance(side, _Cells) else side for side in (left, right))
        if any(c.are_text for c in columns):
            words: dict[str, int] = {}
            left, right = _as_codes(left, words), _as_codes(right, words)
        else:  # the column is empty so far, or of numbers
            left, right = (parse_number(s, ".") if isinstance(s, str) else s for s in (left, right))
        return np.asarray(tests[type(kind)](left, right), np.float64)
    is_missing = np.isnan(left) | np.isnan(right)
    return np.asarray(np.where(is_missing, np.nan, tests[type(kind)](left, right)))


def _as_codes(side: Any, words: dict[str, int]) -> Ints:
    """Cells that spell one word get its number in `words`. An empty cell is unlike any word."""
    cells: list[Any]
    cells, which = core.factorize(np.atleast_1d(side).tolist())
    texts = (cell if cell is None or isinstance(cell, str) else typed_text(cell) for cell in cells)
    codes = [words.setdefault(fold(text or ""), len(words)) for text in texts]
    return np.array(codes, np.int64).take(which)


def _as_times(side: Any) -> Floats:
    if isinstance(side, str):
        day_first, month_first, _ = parse_stamps(from_texts([side]))
        if day_first[0] == NO_TIME or day_first[0] != month_first[0]:
            raise TypeError(f"{side!r} is not a time like '2024-03-31 14:00'")
        return day_first.astype(np.float64)
    if not (isinstance(side, _Cells) and side.column.role == "time"):
        raise TypeError("a time is compared with one in quotes, like '2024-03-31 14:00'")
    return side.times()
