"""Tables as people save them: CSV, ARFF, Parquet, JSON Lines and workbooks."""

from gemcore.tables.blocks import TableError
from gemcore.tables.catalog import Rows
from gemcore.tables.columns import Column
from gemcore.tables.reader import Bookmark, OtherLogError, TableReader, read_table

__all__ = [
    "Bookmark",
    "Column",
    "OtherLogError",
    "Rows",
    "TableError",
    "TableReader",
    "read_table",
]
