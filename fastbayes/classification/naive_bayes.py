"""Naive Bayes with the parameters integrated out.

p(class | row) is proportional to n_class + 1, times the posterior predictive of each group of
columns given that class's rows.
"""

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from ..chains.draws import Text
from ..families.automatic import Automatic, Group
from ..families.gaussian import Gaussian
from ..families.lookup import resolve_family
from ..families.mixed import listed
from ..inference.estimate import Estimate
from ..inference.fingerprint import (
    Fingerprint,
    fingerprint,
    fingerprint_of_codes,
    fingerprint_of_table,
)
from ..rows.table import Floats, Table
from ..rows.validation import read_table
from ._odds import ClassDensities, normalise
from .gibbs import sampled_densities
from .tallies import Batch, Densities, Tally
from .targets import read_labels, read_weights

CHUNK_CELLS = 1 << 14


class NaiveBayes(ClassifierMixin, BaseEstimator):
    """A classifier for tables of numbers, categories and counts, with missing cells.

    Parameters
    ----------
    family : "auto", a name, an instance from ``fb.families``, or a dict of them by column
        "auto" takes each number as Gaussian, text and truth values as categorical, and a sparse
        matrix as multinomial counts. The name "gaussian" keeps the columns independent; an instance
        such as ``Gaussian("full")`` is taken as written.
    prior : optional
        The prior of each class's parameters, in the data's own units. None sets one from the data.
    class_prior : array of shape (n_classes,), optional
        Known probabilities of the classes. None learns them, from a uniform prior.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    class_count_, class_prior_ : array of shape (n_classes,)
        The rows of each class, and its probability before a row is seen.

    Examples
    --------
    >>> import fastbayes as fb
    >>> rows = [[1.1, "red"], [0.9, "red"], [1.0, None], [3.2, "blue"], [2.9, "blue"], [3.0, "red"]]
    >>> model = fb.NaiveBayes().fit(rows, ["a", "a", "a", "b", "b", "b"])
    >>> model.predict([[1.2, "green"], [None, "blue"]]).tolist()
    ['a', 'b']
    """

    def __init__(self, family: Any = "auto", prior: Any = None, class_prior: Any = None) -> None:
        self.family, self.prior, self.class_prior = family, prior, class_prior

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, sd: Any = None, trials: Any = None
    ) -> Self:
        """A weight is the number of times that a row counts. ``sd`` is a known error for each row,
        and ``trials`` is for the binomial family."""
        return self._learn(X, y, None, sample_weight, True, sd=sd, trials=trials)

    def partial_fit(
        self,
        X: Any,
        y: Any,
        classes: Any = None,
        sample_weight: Any = None,
        *,
        sd: Any = None,
        trials: Any = None,
    ) -> Self:
        """Add a batch of rows, with the result of one fit to them all.

        A batch may bring new categories, and new classes unless ``classes`` lists them all.
        """
        first = not hasattr(self, "classes_")
        return self._learn(X, y, classes, sample_weight, first, sd=sd, trials=trials)

    def _learn(
        self, X: Any, y: Any, classes: Any, weights: Any, first: bool, **per_row: Any
    ) -> Self:
        # A failed or interrupted fit must leave an earlier one whole.
        draft = copy.copy(self)
        table = read_table(draft, X, reset=first, **per_row)
        found, labels = read_labels(y, table.n_rows)
        weights = read_weights(weights, table.n_rows)
        data = None
        if weights is None:
            # An array is digested along its rows, which is faster than by columns.
            plain = type(X) is np.ndarray and X.dtype.kind in "biuf"
            columns = (fingerprint(X) if plain else fingerprint_of_table(table)).columns
            data = Fingerprint(columns + fingerprint_of_codes(labels, found).columns)
        if first:
            draft._start(table, found[:0], data)
        elif not all(self._tallies):
            raise ValueError(
                "partial_fit needs a posterior in closed form, which this family and prior lack. "
                'Use family="auto", or fit all the rows at once.'
            )
        else:
            draft._data = data and self._data and self._data + data
        draft._admit(found, classes)
        places = np.searchsorted(draft.classes_, found).astype(np.int32)
        draft._add(Batch(table, places[labels], len(draft.classes_), weights))
        self.__dict__ = draft.__dict__
        return self

    def _start(self, table: Table, no_classes: NDArray[Any], data: Fingerprint | None) -> None:
        family = resolve_family(self.family, Gaussian("diag"))
        self._groups = [Group(tuple(range(table.n_columns)), family, self.prior)]
        if isinstance(family, Automatic):
            self._groups = family.groups(table, self.prior)
        parts = zip(self._groups, self._tables(table), strict=True)
        self._tallies = [Tally.start(group, own) for group, own in parts]
        self.classes_, self.class_count_, self._closed = no_classes, np.zeros(0), False
        self._data = data

    def _tables(self, table: Table) -> Iterator[Table]:
        for name in set(table.per_row) - {group.family.per_row for group in self._groups}:
            raise ValueError(f"{name} was given, but no column's family has a use for it.")
        for group in self._groups:
            whole = group.columns == tuple(range(table.n_columns))
            yield table if whole else table.select(group.columns, group.family.per_row)

    def _admit(self, found: NDArray[Any], given: Any) -> None:
        """Make room for new classes."""
        if given is not None and not self._closed:
            known, self._closed = np.union1d(self.classes_, given), True
        else:
            known = self.classes_
        if given is not None and not np.array_equal(np.unique(given), known):
            raise ValueError(f"classes must list the same classes as before: {known.tolist()}.")
        for label in np.setdiff1d(found, known)[:1].tolist() if self._closed else ():
            raise ValueError(f"y holds {label!r}, which is not among classes.")
        if len(known) and (known.dtype.kind in "OUS") != (found.dtype.kind in "OUS"):
            raise ValueError("y must hold labels of one kind, text or numbers, in every batch.")
        classes = np.union1d(known, found)
        places, counts = np.searchsorted(classes, self.classes_), np.zeros(len(classes))
        counts[places] = self.class_count_
        self.classes_, self.class_count_ = classes, counts
        self._tallies = [each and each.with_classes(places, len(classes)) for each in self._tallies]

    def _add(self, batch: Batch) -> None:
        self.class_count_ += np.bincount(batch.labels, batch.weights, batch.n_classes)
        self.class_prior_ = self._class_probabilities()
        self._densities: list[Densities | None] = []
        for at, table in enumerate(self._tables(batch.table)):
            own, tally = replace(batch, table=table), self._tallies[at]
            if tally is None:
                self._densities.append(sampled_densities(self._groups[at], own))
            else:
                self._tallies[at] = tally = tally.plus(own)
                self._densities.append(tally.densities())

    def _class_probabilities(self) -> Floats:
        if self.class_prior is None:
            return (self.class_count_ + 1) / (self.class_count_ + 1).sum()
        given = np.asarray(self.class_prior, dtype=np.float64)
        if (
            given.shape != self.classes_.shape
            or not (given > 0).all()
            or abs(given.sum() - 1) > 1e-6
        ):
            raise ValueError(
                f"class_prior must be {len(self.classes_)} positive numbers that sum to 1; "
                f"got {self.class_prior!r}."
            )
        return given / given.sum()

    def _scored(self, X: Any, **per_row: Any) -> tuple[int, Iterator[tuple[slice, Floats]]]:
        """Return the number of rows, and their log odds in chunks."""
        check_is_fitted(self)
        table = read_table(self, X, reset=False, **per_row)
        parts = [
            ClassDensities(each.model.kernel(), each.model.rows(own), each.predictives)
            for each, own in zip(self._densities, self._tables(table), strict=True)
            if each is not None
        ]
        size = max(CHUNK_CELLS // len(self.classes_), 32)
        log_prior = np.tile(np.log(self.class_prior_), (min(size, table.n_rows), 1))

        def chunks() -> Iterator[tuple[slice, Floats]]:
            for first in range(0, table.n_rows, size):
                scores = log_prior[: table.n_rows - first].copy()
                for part in parts:
                    part.add(first, scores)
                yield slice(first, first + size), scores

        return table.n_rows, chunks()

    def _probabilities(self, X: Any, logs: bool, **per_row: Any) -> Floats:
        n_rows, chunks = self._scored(X, **per_row)
        result = np.empty((n_rows, len(self.classes_)))
        for at, scores in chunks:
            normalise(scores, logs)
            result[at] = scores
        return result

    def predict(self, X: Any, *, sd: Any = None, trials: Any = None) -> NDArray[Any]:
        """Return each row's likeliest class."""
        _, chunks = self._scored(X, sd=sd, trials=trials)
        return self.classes_[np.concatenate([scores.argmax(axis=1) for _, scores in chunks])]

    def predict_proba(self, X: Any, *, sd: Any = None, trials: Any = None) -> Floats:
        """Return each row's probability of each class."""
        return self._probabilities(X, False, sd=sd, trials=trials)

    def predict_log_proba(self, X: Any, *, sd: Any = None, trials: Any = None) -> Floats:
        """Return the logs of ``predict_proba``, which stay finite."""
        return self._probabilities(X, True, sd=sd, trials=trials)

    def log_evidence(self) -> Estimate:
        """Return log p(X, y), in closed form."""
        check_is_fitted(self)
        counts, k = self.class_count_, len(self.classes_)
        total = gammaln(counts + 1).sum() + gammaln(k) - gammaln(counts.sum() + k)
        if self.class_prior is not None:
            total = counts @ np.log(self.class_prior_)
        for each in filter(None, self._densities):
            if each.log_evidence is None:
                raise ValueError(f"The evidence has no closed form under: {each.model.describe()}.")
            total += each.log_evidence
        from_data = any(group.prior is None for group in self._groups)
        remark = "given a default prior that was set from the data" if from_data else ""
        return Estimate(total, data=self._data, remark=remark)

    def summary(self) -> Text:
        """Return the classes, and the family of each column."""
        check_is_fitted(self)
        names = getattr(self, "feature_names_in_", range(self.n_features_in_))
        lines = [f"NaiveBayes: {len(self.classes_)} classes in {self.class_count_.sum():,g} rows"]
        for group, each in zip(self._groups, self._densities, strict=True):
            phrase = "constant" if each is None else each.model.describe()
            lines.append(f"{listed([names[j] for j in group.columns])}: {phrase}")
        return Text("\n".join(lines))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
