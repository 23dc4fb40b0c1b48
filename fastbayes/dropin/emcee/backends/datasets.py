"""What a step writes to an HDF5 group. h5py's high-level objects would cost most of the time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def append_blobs(dataset: Any, first: int, blobs: NDArray[Any]) -> None:
    stored = dataset.dtype
    if stored.shape != blobs.shape[2:] or not np.can_cast(blobs.dtype, stored.base, "same_kind"):
        raise ValueError(
            f"The file holds blobs of {stored}, and the new ones are of "
            f"{blobs.dtype}{blobs.shape[2:]}. Set blobs_dtype."
        )
    dataset.resize(max(first + len(blobs), len(dataset)), axis=0)
    dataset[first : first + len(blobs)] = blobs


def write_rows(group: Any, name: str, first: int, rows: NDArray[Any]) -> None:
    import h5py

    dataset = h5py.h5d.open(group.id, name.encode())
    length, *shape = dataset.shape
    if tuple(shape) != rows.shape[1:]:
        raise ValueError(f"The file's {name} has steps of shape {shape}; got {rows.shape[1:]}.")
    if length < first + len(rows):
        dataset.set_extent((first + len(rows), *shape))
    place = dataset.get_space()
    place.select_hyperslab((first, *[0] * len(shape)), rows.shape)
    dataset.write(h5py.h5s.create_simple(rows.shape), place, np.ascontiguousarray(rows))


def add_to(group: Any, name: str, amounts: NDArray[Any]) -> None:
    import h5py

    dataset = h5py.h5d.open(group.id, name.encode())
    totals = np.empty(dataset.shape)
    dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, totals)
    totals += amounts
    dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, totals)


def read_number(group: Any, name: str) -> Any:
    import h5py

    attribute = h5py.h5a.open(group.id, name.encode())
    value = np.empty(attribute.shape, attribute.dtype)
    attribute.read(value)
    return value.item()


def write_attribute(group: Any, name: str, value: Any) -> None:
    import h5py

    array = np.asarray(value, h5py.string_dtype() if isinstance(value, str) else None, order="C")
    if h5py.h5a.exists(group.id, name.encode()):
        attribute = h5py.h5a.open(group.id, name.encode())
        if attribute.shape == array.shape:
            attribute.write(array)
            return
    group.attrs[name] = value
