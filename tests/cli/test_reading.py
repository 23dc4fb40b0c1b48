"""Files as people save them give the clean file's table, or a message that names the cause."""

import csv
import gzip
import io

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastbayes.cli import columns
from fastbayes.cli.arguments import parse
from fastbayes.cli.commands import source_of

pytest.importorskip("duckdb")

RNG = np.random.default_rng(0)
MASS, LENGTH = RNG.normal(1000, 300, 30).round(2), RNG.normal(0, 3, 30).round(3)
SITES = ["Zürich", "New York, NY", 'the "Loop"'] * 10
HEADER = ["mass", "length", "site"]
ROWS = [[f"{a:.2f}", f"{b:.3f}", site] for a, b, site in zip(MASS, LENGTH, SITES, strict=True)]
COMMAS = [[a.replace(".", ","), b.replace(".", ","), site] for a, b, site in ROWS]
THOUSANDS = [[f"{float(a):,.2f}", b, site] for a, b, site in ROWS]


def text(rows, delimiter=",", end="\n", **options):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, lineterminator=end, **options).writerows(rows)
    return file.getvalue()


CLEAN = text([HEADER, *ROWS])


def with_cell(row, column, cell, rows=ROWS):
    rows = [list(each) for each in rows]
    rows[row][column] = cell
    return text([HEADER, *rows])


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def read_table(content, *arguments, name="data.csv"):
        path = folder / name
        path.parent.mkdir(exist_ok=True)
        if callable(content):
            content(path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        options = parse(["cluster", str(path), "-j1", *arguments])
        return columns.for_fitting(source_of(options), options)[0]

    return read_table


def assert_clean(data):
    mass, length, site = data.table.columns
    assert np.array_equal(mass, MASS) and np.array_equal(length, LENGTH)
    assert data.table.categories[2][site.astype(int)].tolist() == SITES


SAME = {
    "clean": CLEAN,
    "tabs": text([HEADER, *ROWS], "\t"),
    "bars": text([HEADER, *ROWS], "|"),
    "semicolons": text([HEADER, *ROWS], ";"),
    "decimal commas": text([HEADER, *COMMAS], ";"),
    "quoted decimal commas": text([HEADER, *COMMAS]),
    "byte-order mark": "\ufeff" + text([HEADER, *ROWS], quoting=csv.QUOTE_ALL),
    "crlf": text([HEADER, *ROWS], end="\r\n"),
    "cr": text([HEADER, *ROWS], end="\r"),
    "mixed ends": CLEAN.replace("\n", "\r\n", 5),
    "other mixed ends": "\n\r\n" + text([HEADER, *ROWS[:9]]) + text(ROWS[9:], end="\r\n"),
    "no last end": CLEAN.rstrip(),
    "blank rows": text([[], HEADER, [], *ROWS[:9], [], ["  "], [""] * 3, *ROWS[9:], [""] * 3, []]),
    "title": text([["My data"], [], HEADER, *COMMAS], ";"),
    "wide title": text([["a", "b", "c", "d", "e", "f"], HEADER, *ROWS]),
    "padded titles": text([["Report", "", ""], ["Rows", "30", ""], ["", "", ""], HEADER, *ROWS]),
    "separator line": "sep=;\n" + text([HEADER, *ROWS], ";"),
    "last separator": CLEAN.replace("\n", ",\n"),
    "last separator in rows": text([HEADER, *([*row, ""] for row in ROWS)]),
    "spaces": text([[f" {cell} " for cell in row] for row in [HEADER, *ROWS]]),
    "row names": text([["", *HEADER], *([at, *row] for at, row in enumerate(ROWS))]),
    "empty column": text([[*HEADER, "notes"], *([*row, ""] for row in ROWS)]),
    "minus signs": CLEAN.replace("-", "\u2212"),
    "separate accents": CLEAN.replace("ü", "u\u0308", 3),
}


@pytest.mark.parametrize("case", SAME)
def test_same_table(read, case):
    data = read(SAME[case])
    assert data.names == HEADER
    assert_clean(data)


@pytest.mark.parametrize(
    "content", [text(ROWS), "\ufeff" + text(ROWS), text(COMMAS, ";"), text(COMMAS, "\t")]
)
def test_no_header(read, content):
    data = read(content)
    assert data.names == ["x0", "x1", "x2"]
    assert_clean(data)


def test_a_hole_in_the_first_row_makes_no_header(read):
    assert read(text([["NA", "?", "Zürich"], *ROWS])).table.n_rows == 31


def test_tables_of_names_only(read):
    votes = [["y", "n"], ["n", "n"], ["y", "y"]] * 3
    assert read(text(votes)).table.n_rows == 9
    assert read(text([["Votes", ""], ["tax", "war"], *votes])).names == ["tax", "war"]


def test_column_numbers_as_header(read):
    assert read(text([[0, 1], *(row[:2] for row in ROWS)])).table.n_rows == 30


@pytest.mark.parametrize("name", ["a [1]*.csv", "year=2020/it's é.CSV", "data.csv.gz"])
def test_names_of_files(read, name):
    read("decoy\n1\n", name="a 1.csv")
    assert_clean(read(gzip.compress(CLEAN.encode()) if "gz" in name else CLEAN, name=name))


@pytest.mark.parametrize("cell", ["", " ", "NA", "N/A", "NaN", "NULL", "None", "#N/A", "?", "\\N"])
def test_missing_cells(read, cell):
    table = read(text([HEADER, [cell, *ROWS[0][1:]], [*ROWS[1][:2], cell], *ROWS[2:]])).table
    assert table.n_missing.tolist() == [1, 0, 1] and list(table.categories) == [2]


def test_stated_missing_cells(read):
    assert read(with_cell(3, 0, "-999"), "--missing=-999").table.n_missing.tolist() == [1, 0, 0]


YEARS = text([[2019, 2020, "site"], *ROWS])
AMBIGUOUS = {
    "thousands": (text([HEADER, *THOUSANDS]), "--decimal", ["--decimal", "."]),
    "years": (YEARS, "--header or --no-header", ["--header"]),
    "title, no header": ("My data\n" + text(ROWS), "--skip 1", ["--skip", "1"]),
    "cp1252": (CLEAN.encode("cp1252"), "--encoding", ["--encoding", "cp1252"]),
    "utf-16": (CLEAN.encode("utf-16"), "--encoding", ["--encoding", "utf-16"]),
}


@pytest.mark.parametrize("case", AMBIGUOUS)
def test_the_message_names_the_option_that_helps(read, case):
    content, message, arguments = AMBIGUOUS[case]
    with pytest.raises(ValueError, match=message):
        read(content)
    assert_clean(read(content, *arguments))


LONG = ROWS * 200
REFUSED = {
    "stray word": (with_cell(4, 0, "about 5"), "'mass' holds numbers, but row 5 has 'about 5'"),
    "late word": (with_cell(5990, 1, "oops", LONG), "'length' .* row 5,991 has 'oops'"),
    "word in the first row": (text([["oops", *ROWS[0][1:]], *ROWS[1:]]), "header or a row"),
    "infinity": (with_cell(4, 0, "inf"), "row 5 has 'inf'"),
    "units": (text([HEADER, ["g", "mm", ""], *ROWS]), "row 1 has 'g'"),
    "per cent": (text([HEADER, *([a + "%", b, c] for a, b, c in ROWS)]), r"row 1 has '[\d.]+%'"),
    "two marks": (with_cell(4, 0, "1,5"), "decimal mark"),
    "1,234": ('a,b\n"1,234",1\n"2,500",7\n900,3\n', "fraction or a number in the thousands"),
    "1.234": ("a;b\n1.234;1\n2.500;7\n900;3\n", "fraction or a number in the thousands"),
    "one column of commas": ("x\n1,5\n2,25\n3,75\n", "--delimiter"),
    "short row": (text([HEADER, *ROWS[:9], ["1"], *ROWS[9:]]), "Row 10 has 1 field "),
    "short first row": (text([HEADER, ["1"], *ROWS]), "Row 1 has 1 field "),
    "cut off": (text([HEADER, *LONG]) + "1,2", "Row 6,001 has 2 fields"),
    "long row": (text([HEADER, *LONG, [1, 2, 3, 4]]), "Row 6,001 has 4 fields"),
    "longer row": (text([HEADER, *LONG, [1, 2, 3, 4, 5]]), "Line: 6002"),
    "open quote": (CLEAN + '1,2,"x\n3,4,y\n', "quote opens in or after row 3[01]"),
    "open quote first": (CLEAN + '"1,2,x\n3,4,y\n', "quote opens in or after row 3[01]"),
    "open quote last": (
        text([HEADER, *LONG]) + '1,2,x,"\n3,4,y\n',
        "after row 6,001",
    ),
    "open quote at the end": (CLEAN + '"1', "quote opens in or after row 3[01]"),
    "stray quote": (CLEAN.replace("Zürich", '"Zürich', 1), "unterminated quote"),
    "spaces": ("1.5 2.5\n3.5 4.5\n", "--delimiter ' '"),
    "same names": (text([["a", "a", "b"], *ROWS]), "2 columns .* named 'a'"),
    "empty": ("", "no rows"),
    "header only": ("a,b\n", "no rows"),
    "workbook": (b"PK\x03\x04....", "Excel"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refused_with_the_cause(read, case):
    with pytest.raises(ValueError, match=REFUSED[case][1]):
        read(REFUSED[case][0])


@given(
    st.lists(
        st.tuples(st.floats(-1e9, 1e9), st.text('ab ,;"\n\t|', max_size=5)), min_size=3, max_size=20
    ),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
)
def test_any_written_table(read, cells, delimiter, end):
    rows = [["x", "name"], *([f"{x:.17e}", f"<{name}>"] for x, name in cells)]
    table = read(text(rows, delimiter, end)).table
    assert table.columns[0].tolist() == [x for x, _ in cells]
    assert table.categories[1][table.columns[1].astype(int)].tolist() == [r[1] for r in rows[1:]]


def test_parquet(read):
    frame = pl.DataFrame({"mass": MASS, "length": LENGTH, "site": SITES})
    assert_clean(read(frame.write_parquet, name="data.parquet"))
    other = pl.DataFrame({"n": [1, None], "flag": [True, None], "day": [1, 2]}).cast(
        {"day": pl.Date}
    )
    with pytest.raises(ValueError, match="'day' holds DATE"):
        read(other.write_parquet, name="data.parquet")
    table = read(other.write_parquet, "-x", "day", name="data.parquet").table
    assert table.n_missing.tolist() == [1, 1] and table.categories[1].tolist() == [False, True]
    with pytest.raises(ValueError, match="cannot be read as Parquet"):
        read(CLEAN, name="data.parquet")


def test_arrays(read):
    X = np.column_stack([MASS, LENGTH]).astype(np.float32)
    table = read(lambda path: np.save(path, X), "-c", "x1", name="a.npy").table
    assert isinstance(table.columns[0], np.memmap) and np.array_equal(table.columns[0], X[:, 1])
    records = np.rec.fromarrays([MASS, np.arange(30)], names="mass,n")
    assert read(lambda path: np.save(path, records), name="b.npy").names == ["mass", "n"]
    with pytest.raises(ValueError, match="cannot be read as an array of numbers"):
        read(lambda path: np.save(path, X.astype(object)), name="c.npy")
