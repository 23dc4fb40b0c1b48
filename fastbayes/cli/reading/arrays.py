""".npy files, mapped and read in place."""

import numpy as np

from .source import Cells, Request, Source, default_names


class ArrayFile(Source):
    def __init__(self, path: str) -> None:
        super().__init__(path)
        try:
            array = np.load(path, mmap_mode="r", allow_pickle=False)
        except (ValueError, EOFError) as error:
            raise ValueError(f"{path} cannot be read as an array of numbers: {error}") from None
        if array.ndim not in (1, 2) or array.size == 0 or (array.dtype.names and array.ndim > 1):
            raise ValueError(f"{path} has shape {array.shape}; it needs rows and columns.")
        self.named = bool(array.dtype.names)
        if self.named:
            self.names = list(array.dtype.names)
            self.columns = [array[name] for name in self.names]
        else:
            self.columns = list(array.reshape(len(array), -1).T)
            self.names = default_names(len(self.columns))

    def read(self, request: Request) -> Cells:
        values = {}
        for j in request.columns:
            column = self.columns[j]
            if column.dtype.kind not in "biuf" or column.ndim > 1:
                raise ValueError(
                    f"Column {self.names[j]!r} of {self.path} does not hold numbers. Leave it out "
                    "with --exclude, or save the table as CSV or Parquet."
                )
            in_place = column.dtype in (np.float32, np.float64) and column.flags.aligned
            values[j] = column if in_place else column.astype(np.float64)
        return Cells(values, kept={j: self.columns[j].astype(str) for j in request.kept})
