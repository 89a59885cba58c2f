"""A plant's exports as one log: in time order, each row once, and with an account of the rest."""

from gemcore.exports.formula import Formula, FormulaError
from gemcore.exports.inputs import LogOptions
from gemcore.exports.log import Log
from gemcore.exports.progress import Progress
from gemcore.exports.steps import ROW, TIME, Needs, Step

__all__ = [
    "ROW",
    "TIME",
    "Formula",
    "FormulaError",
    "Log",
    "LogOptions",
    "Needs",
    "Progress",
    "Step",
]
