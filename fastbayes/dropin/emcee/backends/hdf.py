"""A backend in an HDF5 file that emcee can read and resume, and the other way round."""

import os
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..state import VERSION
from . import datasets
from .memory import Backend, Steps


class HDFBackend(Backend):
    """Keeps the steps in a group of an HDF5 file, which is closed between writes. Needs h5py.

    Parameters
    ----------
    filename : path
    name : str
        The group. One file can hold several runs.
    read_only : bool
    dtype : dtype, optional
        Of the stored positions and log probabilities.
    compression, compression_opts
        As h5py takes them.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     backend = HDFBackend(os.path.join(folder, "run.h5"))
    ...     backend.reset(32, 5)
    ...     backend.shape
    (32, 5)
    """

    def __init__(
        self,
        filename: str | os.PathLike[str],
        name: str = "mcmc",
        read_only: bool = False,
        dtype: DTypeLike | None = None,
        compression: Any = None,
        compression_opts: Any = None,
    ) -> None:
        import h5py  # noqa: F401  Without h5py, fail now and not after a slow step.

        self.filename, self.name, self.read_only = filename, name, read_only
        self.dtype = np.float64 if dtype is None else dtype
        self.compression, self.compression_opts = compression, compression_opts

    def open(self, mode: str = "r") -> Any:
        """Return the ``h5py.File``."""
        import h5py

        if self.read_only and mode != "r":
            raise RuntimeError(f"{self.filename} was opened with read_only=True.")
        return h5py.File(self.filename, mode)

    @property
    def initialized(self) -> bool:  # type: ignore[override]
        """Whether the file holds the group."""
        # A file that cannot be read raises: to call it new would be to reset it.
        if not os.path.exists(self.filename) or os.path.getsize(self.filename) == 0:
            return False
        with self.open() as file:
            return self.name in file

    @property
    def shape(self) -> tuple[int, int]:
        """``(nwalkers, ndim)``."""
        nwalkers, ndim = self._attributes("nwalkers", "ndim")
        return int(nwalkers), int(ndim)

    @property
    def iteration(self) -> int:  # type: ignore[override]
        """The steps that are stored."""
        return int(self._attributes("iteration")[0])

    @property
    def accepted(self) -> NDArray[Any]:  # type: ignore[override]
        """Each walker's count of accepted steps."""
        return self._read("accepted", slice(None))

    @property
    def random_state(self) -> Any:
        """The generator's state after the last step, or None."""
        with self.open() as file:
            attributes = file[self.name].attrs
            names = sorted(name for name in attributes if name.startswith("random_state_"))
            return tuple(attributes[name] for name in names) or None

    def has_blobs(self) -> bool:
        return bool(self._attributes("has_blobs")[0])

    def reset(self, nwalkers: int, ndim: int) -> None:
        with self.open("a") as file:
            if self.name in file:
                del file[self.name]
            group = file.create_group(self.name)
            group.attrs.update(
                version=VERSION, nwalkers=nwalkers, ndim=ndim, has_blobs=False, iteration=0
            )
            group.create_dataset("accepted", data=np.zeros(nwalkers))
            self._create(group, "chain", (nwalkers, ndim), self.dtype)
            self._create(group, "log_prob", (nwalkers,), self.dtype)

    def grow(self, ngrow: int, blobs: NDArray[Any] | None) -> None:
        """Datasets grow as they are written, so this only prepares for the blobs."""
        self._check_blobs(blobs)
        if blobs is None or self.has_blobs():
            return
        if blobs.dtype.hasobject:
            raise TypeError("HDF5 cannot hold blobs of Python objects. Set blobs_dtype.")
        with self.open("a") as file:
            self._create(file[self.name], "blobs", blobs.shape[:1], (blobs.dtype, blobs.shape[1:]))
            file[self.name].attrs["has_blobs"] = True

    def save_steps(self, steps: Steps) -> None:
        """Append the steps, and close the file."""
        with self.open("a") as file:
            group = file[self.name]
            first = int(datasets.read_number(group, "iteration"))
            if steps.blobs is not None:
                datasets.append_blobs(group["blobs"], first, steps.blobs)
            datasets.write_rows(group, "chain", first, steps.chain)
            datasets.write_rows(group, "log_prob", first, steps.log_prob)
            datasets.add_to(group, "accepted", steps.accepted)
            for place, value in enumerate(steps.random_state or ()):
                datasets.write_attribute(group, f"random_state_{place}", value)
            # Last, so that a write that was cut off is not counted.
            datasets.write_attribute(group, "iteration", first + len(steps.chain))

    def _attributes(self, *names: str) -> list[Any]:
        with self.open() as file:
            return [datasets.read_number(file[self.name], name) for name in names]

    def _read(self, name: str, rows: slice) -> NDArray[Any]:
        with self.open() as file:
            return file[self.name][name][rows]

    def _create(self, group: Any, name: str, shape: tuple[int, ...], dtype: Any) -> None:
        group.create_dataset(
            name,
            (0, *shape),
            np.dtype(dtype),
            maxshape=(None, *shape),
            compression=self.compression,
            compression_opts=self.compression_opts,
        )
