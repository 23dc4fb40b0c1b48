"""Saving and loading: one file of JSON and arrays, with no code in it."""

import os
from typing import Any

from .atomic import PathLike, replacing
from .classes import name_of
from .container import Unreadable, read_container, write_container
from .decoding import decode
from .encoding import encode


def save(model: Any, path: PathLike) -> None:
    """Write an estimator or `Draws` to one file, which later versions of fastbayes can open.

    The file is replaced all at once: after a crash or on a full disk, the earlier one is whole.

    Parameters
    ----------
    model : an estimator of fastbayes, fitted or not, or Draws
    path : str or path-like

    Raises
    ------
    TypeError
        If the model holds something that a file cannot, such as a function. The message names it,
        and nothing is written.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import fastbayes as fb
    >>> model = fb.BayesianLinearRegression().fit([[0], [1], [2], [3]], [0.1, 0.9, 2.1, 2.9])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fb.save(model, pathlib.Path(folder, "line.fb"))
    ...     again = fb.load(pathlib.Path(folder, "line.fb"))
    >>> again.predict([[4]]) == model.predict([[4]])
    array([ True])
    """
    if name_of(type(model)) is None:
        raise TypeError(
            "save(model, path) takes one of fastbayes's own estimators, or Draws; model is a "
            f"{type(model).__module__}.{type(model).__qualname__}."
        )
    write(model, path)


def load(path: PathLike) -> Any:
    """Return what `save` wrote. No code that the file chooses is imported or run.

    Parameters
    ----------
    path : str or path-like

    Raises
    ------
    ValueError
        If the file is damaged, comes from a newer version, or was not written by `save`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import fastbayes as fb
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fb.save(fb.Draws.from_dict({"mu": [[0.5, 0.7]]}), pathlib.Path(folder, "draws.fb"))
    ...     fb.load(pathlib.Path(folder, "draws.fb"))["mu"]
    array([[0.5, 0.7]])
    """
    model = read(path)
    if name_of(type(model)) is None:
        raise ValueError(
            f"{os.fspath(path)!r} is not a saved model. If it is a checkpoint, fit again with "
            "checkpoint= set to it."
        )
    return model


def write(value: Any, path: PathLike) -> None:
    """Write any tree of plain values, arrays and the classes that classes.py lists."""
    tree, stacks = encode(value, type(value).__name__)
    with replacing(path) as draft, open(draft, "wb") as file:
        write_container(file, tree, stacks)


def read(path: PathLike, unbuilt: bool = False) -> Any:
    """Return what `write` wrote, with writable arrays. With ``unbuilt``, an outermost object comes
    back as `Stored`."""
    with open(os.fspath(path), "rb") as file:
        try:
            return decode(*read_container(file), unbuilt)
        except Unreadable as error:
            raise ValueError(f"{os.fspath(path)!r} {error}") from error.__cause__
