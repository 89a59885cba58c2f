"""CSV and its kin. pyarrow parses regular lines; a block with irregular ones is sorted by row."""

import csv
import re
from itertools import zip_longest

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gemcore.tables.arrays import from_records, from_table, text_bytes, to_mask
from gemcore.tables.blocks import Block, Declared, Fault
from gemcore.tables.layout import SPACES, Layout, squeeze_spaces
from gemcore.tables.lines import Text
from gemcore.tables.spelling import fold, is_number

_TOTAL = r"(?:Grand )?(?:Totals?|TOTALS?|total|Sum|SUM):?"


class Delimited:
    def __init__(self, layout: Layout) -> None:
        self.delimiter = layout.delimiter
        self.declared: Declared = {}
        self.has_header = layout.header is not None
        self.names = _names(layout)
        self._width = max(layout.width, len(self.names))
        header = layout.header.cells if layout.header else []
        self._header = [fold(cell) for cell in header if cell]
        self._comment = re.compile(r"```|\x1a" + "|# " * layout.has_comments)
        first_cells = [row[0] for row in layout.rows]
        self._starts_with_text = 2 * sum(cell[:1].isdigit() for cell in first_cells) <= len(
            first_cells
        )
        self._summary = _summary_pattern(first_cells, self._starts_with_text)
        starts = [self._comment.pattern, self._summary.pattern]
        if header:
            starts.append(rf'\ufeff?(?i:{re.escape(header[0])})"? *[{self.delimiter}\n]')
        self._irregular = re.compile(rf'\n *"?(?:{"|".join(starts)})')

    def parse(self, text: Text) -> tuple[Block, int]:
        if self.delimiter == SPACES:
            text = Text.of("\n".join(map(squeeze_spaces, str(text).split("\n"))), text.line)
        cells = self._parse_regular(text)
        if cells is None:
            return self._parse_by_row(str(text), text.line)
        return Block(cells, text.numbers), text.lines

    def _parse_regular(self, text: Text) -> list[pa.Array] | None:
        if b'"' in (data := text.data):
            last_line = data[data.rfind(b"\n", 0, -1) + 1 :]
            if last_line.count(b'"') % 2 or f'{self.delimiter} "'.encode() in data:
                return None
        cells = split_cells(text, self.delimiter, self._width)
        if cells is None or (
            self._may_start_oddly(cells[0]) and self._irregular.search(f"\n{text}")
        ):
            return None
        cells, beyond = cells[: len(self.names)], cells[len(self.names) :]
        if any(column.null_count < len(column) for column in beyond) or _has_blank_row(cells):
            return None
        return cells

    def _may_start_oddly(self, first: pa.Array) -> bool:
        """False for the usual block, whose lines all start with a digit or a minus sign."""
        if first.null_count or re.match("[-0-9]", "".join(self._header[:1])):
            return True
        characters, edges = text_bytes(first)
        initials = characters.take(edges[:-1])
        return bool(((initials < ord("-")) | (initials > ord("9"))).any())

    def _parse_by_row(self, text: str, line: int) -> tuple[Block, int]:
        lines = [part + "\n" for part in text.split("\n")[:-1]]
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True)
        records, numbers, left_out, used = [], [], [], 0
        try:
            for cells in reader:
                self._check_quotes(lines[used : reader.line_num], line + used)
                if not "".join(cells).strip():
                    pass
                elif other := self._other_than_row(cells, line + used):
                    left_out.append((line + used, other))
                else:
                    records.append(cells[: len(self.names)])
                    numbers.append(line + used)
                used = reader.line_num
        except csv.Error as error:
            if "field limit" in str(error):
                cause = f"a cell is over {csv.field_size_limit():,} characters, or a quote is open"
                raise Fault(cause, line + used) from None
            if "unexpected end" not in str(error):  # else the rest of a quoted cell is to come
                raise Fault(f"its quotes do not pair up ({error})", line + used) from None
        return Block(from_records(records, len(self.names)), numbers, left_out), used

    def _check_quotes(self, spanned: list[str], line: int) -> None:
        """A stray quote that a later one closes would make one cell of the rows between."""
        if len(spanned) > 1 and self._width > 1:
            whole = sum(text.count(self.delimiter) == self._width - 1 for text in spanned)
            alike = spanned[0][0].isdigit() == spanned[-1][0].isdigit()
            if whole > 0.8 * len(spanned) and alike:
                end = line + len(spanned) - 1
                raise Fault(f"a quote opens here, and takes in the rows up to line {end}", line)

    def _other_than_row(self, cells: list[str], line: int) -> str:
        """What the line is, if it is no row."""
        width = len(self.names)
        fits = len(cells) >= width and not "".join(cells[width:]).strip()
        is_data = fits and self._starts_with_text and any(map(is_number, cells[1:]))
        if self._comment.match(cells[0]) and not is_data:  # a pump may be called "# 2"
            return "a comment"
        if self._repeats_header(cells):
            return "the header again"
        if self._summary.fullmatch(cells[0].strip()):
            return "a row of totals"
        if fits:
            return ""
        if cells[0].startswith("#") and not cells[0][1:2].isdigit():
            return "a comment"
        raise Fault(f"the table has {width} columns, and this row has {len(cells)}", line)

    def _repeats_header(self, cells: list[str]) -> bool:
        """As where logs were joined, or a logger was restarted."""
        names = (fold(cell) for cell in cells if cell.strip())
        return all(name == known for name, known in zip_longest(names, self._header))


def split_cells(text: Text, delimiter: str, width: int) -> list[pa.Array] | None:
    """The columns of `text`, if each of its lines is one row of `width` cells."""
    names = [str(position) for position in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text.data),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=False, block_size=len(text.data) + 1
            ),
            pyarrow.csv.ParseOptions(delimiter=delimiter),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    return from_table(table) if len(table) == text.lines else None


def _has_blank_row(cells: list[pa.Array]) -> bool:
    if not all(column.null_count for column in cells[1:]):
        return False
    blank = to_mask(cells[0].is_null()) | to_mask(pc.utf8_is_space(cells[0]))
    for column in cells[1:]:
        if blank.any():
            blank &= to_mask(column.is_null())
    return bool(blank.any())


def _summary_pattern(first_cells: list[str], are_text: bool) -> re.Pattern[str]:
    """What starts a row of sums: words that the first column cannot hold as ordinary values."""
    if sum(bool(re.fullmatch(_TOTAL, cell)) for cell in first_cells) > 2:
        return re.compile("(?!)")
    return re.compile(_TOTAL + "|Average|Mean" * (not are_text))


def _names(layout: Layout) -> list[str]:
    """One name for each column, empty where there is none. Trailing delimiters make no column."""
    filled = max((_filled_width(row) for row in layout.rows if len(row) == layout.width), default=0)
    if layout.header is None:
        return [""] * layout.width
    names = layout.header.cells
    if len(names) == filled - 1 and _numbers_its_rows(layout):
        return ["", *names]
    if len(names) < filled:
        cause = f"the header has {len(names)} names, and the rows have {filled} cells"
        raise Fault(cause, layout.header.first + 1)
    return names[: max(filled, _filled_width(names))]


def _filled_width(cells: list[str]) -> int:
    return max((position + 1 for position, cell in enumerate(cells) if cell), default=0)


def _numbers_its_rows(layout: Layout) -> bool:
    """Whether the first column can be R's row names, or the date of a time stamp split in two."""
    first = [row[0] for row in layout.rows]
    if all(map(str.isdecimal, first)):
        return len(first) < 3 or sorted(set(first), key=float) == first
    return layout.delimiter == SPACES or (
        len(set(first)) == len(first) and not re.fullmatch(r"[-+.\d]*", first[0])
    )
