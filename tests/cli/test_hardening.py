"""Any file and any options give whole, finite output, or an error written for the user."""

import contextlib
import io
import json
import os

import numpy as np
import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

from fastbayes.cli import commands
from fastbayes.cli.arguments import parse
from tests import awkward

pytestmark = pytest.mark.hardening

NUMBERS = st.floats(-9, 9).map("{:.3f}".format) | st.integers(0, 3).map(str)
NAMES = st.sampled_from(["u", "v", "w w", '"a,b"', "é", "true", "False"])
ODDITIES = st.text(max_size=4) | st.sampled_from(
    ["", " ", "NA", '"', "1e999", "1e200", "1,5", "0x1F", "1_0", "\x00", "\x01", "\x02"]
)
OPTIONS = [
    *("-k 2", "-k 40", "--family poisson", "--family student_t", "--family multinomial"),
    *("--categorical a", "--keep a", "-x b", "-c b", "--max-time 1e-9", f"--seed {2**70}"),
    *("--decimal ,", "--decimal .", "--no-header", "--header", "--skip 1", "--missing 0"),
    *("--delimiter ;", "--delimiter '", "--encoding latin-1", "--encoding utf-16", "-j 99"),
]
options = st.lists(st.sampled_from(OPTIONS), max_size=2).map(" ".join)


@st.composite
def text_files(draw):
    kinds = draw(st.lists(st.sampled_from([NUMBERS, NUMBERS, NAMES]), min_size=1, max_size=3))
    rows = draw(st.lists(st.tuples(*kinds).map(list), min_size=1, max_size=12))
    rows = [list("abc"[: len(kinds)]), *rows]
    for odd in draw(st.lists(ODDITIES, max_size=2)):
        draw(st.sampled_from(rows))[draw(st.integers(0, len(kinds) - 1))] = odd
    delimiter, end = draw(st.sampled_from(",,;\t")), draw(st.sampled_from(["\n", "\r\n", "\r"]))
    return "csv", "".join(delimiter.join(row) + end for row in rows).encode()


@st.composite
def array_files(draw):
    shape = draw(st.lists(st.sampled_from([0, 1, 2, 3, 3, 33]), max_size=3))
    values = np.asarray(np.random.default_rng(draw(awkward.seeds)).exponential(3, shape))
    dtype = draw(st.sampled_from([*awkward.DTYPES, "U3", "c16", "f8,i4", "M8[s]"]))
    np.save(file := io.BytesIO(), values.astype(dtype, order=draw(st.sampled_from("CF"))))
    return "npy", file.getvalue()


stray_bytes = st.tuples(st.sampled_from(["csv", "csv.gz", "npy", "parquet"]), st.binary())
files = st.one_of(text_files(), text_files(), array_files(), stray_bytes)


def report_of(line):
    """The JSON report, or None after a clear error."""
    parsed = parse([*line.split(), "--json", "-q", "-o", "out.csv"])
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        refused = awkward.attempt(getattr(commands, parsed.command), parsed) is awkward.REFUSED
    event(f"{parsed.command} {'refused' if refused else 'ran'}")
    if refused:
        assert not os.path.exists("out.csv")
        return None
    report = json.loads(printed.getvalue(), parse_constant=pytest.fail)
    if not parsed.keep:
        labels, chances = np.loadtxt("out.csv", delimiter=",", skiprows=1, ndmin=2).T
        sizes = np.bincount(labels.astype(int), minlength=len(report["clusters"]))
        assert sizes.tolist() == [cluster["n_rows"] for cluster in report["clusters"]]
        assert ((chances > 0) & (chances <= 1)).all()
    os.remove("out.csv")
    return report


@settings(max_examples=2 * settings.default.max_examples)
@given(first=files, second=files, options=options)
def test_any_file_with_any_options(tmp_path_factory, first, second, options):
    with contextlib.chdir(tmp_path_factory.mktemp("run")):
        for name, (kind, content) in {"first": first, "second": second}.items():
            with open(f"{name}.{kind}", "wb") as file:
                file.write(content)
        if report_of(f"cluster first.{first[0]} --draws 4 --save-model m.fb {options}"):
            report_of(f"predict m.fb first.{first[0]}")
            report_of(f"predict m.fb second.{second[0]}")
