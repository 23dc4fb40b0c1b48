"""Which kind of file a path is."""

import os
import stat
from collections.abc import Sequence

from .arrays import ArrayFile
from .layout import Dialect
from .source import Source

OTHER_KINDS = {
    b"PK\x03\x04": "a ZIP archive, as Excel workbooks and .npz files are",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x89fastbayes": "a saved model, which goes before the data in `fastbayes predict`",
}


def open_source(
    path: str, dialect: Dialect, n_threads: int, known_names: Sequence[str] = ()
) -> Source:
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise ValueError(f"{path} is a folder or a pipe. The data must be one file on a disk.")
    with open(path, "rb") as file:
        start = file.read(16)
    for signature, kind in OTHER_KINDS.items():
        if start.startswith(signature):
            raise ValueError(f"{path} is {kind}. The data must be CSV, TSV, Parquet or .npy.")
    extension = os.path.splitext(path)[1].lower()
    if extension == ".npy" or start.startswith(b"\x93NUMPY"):
        return ArrayFile(path)
    # These import DuckDB, which an array does not need.
    from .delimited import TextFile
    from .parquet import ParquetFile

    if extension == ".parquet" or start.startswith(b"PAR1\x15"):
        return ParquetFile(path, n_threads)
    return TextFile(path, dialect, n_threads, known_names)
