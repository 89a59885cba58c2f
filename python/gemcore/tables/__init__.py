"""Tables as people save them, read in bounded memory: CSV, ARFF, Parquet and JSON Lines."""

from gemcore.tables.blocks import TableError
from gemcore.tables.columns import Column
from gemcore.tables.reader import Bookmark, OtherLogError, Rows, TableReader, read_table

__all__ = [
    "Bookmark",
    "Column",
    "OtherLogError",
    "Rows",
    "TableError",
    "TableReader",
    "read_table",
]
