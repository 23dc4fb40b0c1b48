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
from ..families.base import refuse_per_row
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
from ..rows.cells import MOST_COPIED_ROWS
from ..rows.table import Floats, Table
from ..rows.validation import read_table
from ._odds import Part, likeliest, probabilities
from .gibbs import sampled_densities
from .tallies import Batch, Densities, Tally
from .targets import is_text, read_labels, read_weights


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
        data = _fingerprint(X, table, labels, found) if weights is None else None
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
        places = draft.classes_.searchsorted(found).astype(np.int32)
        draft._add(Batch(table, places.take(labels), len(draft.classes_), weights))
        self.__dict__ = draft.__dict__
        return self

    def _start(self, table: Table, no_classes: NDArray[Any], data: Fingerprint | None) -> None:
        family = resolve_family(self.family, Gaussian("diag"))
        self._groups = [Group(table.positions, family, self.prior)]
        if isinstance(family, Automatic):
            self._groups = family.groups(table, self.prior)
        parts = zip(self._groups, self._tables(table), strict=True)
        self._tallies = [Tally.start(group, own) for group, own in parts]
        self.classes_, self.class_count_, self._closed = no_classes, np.zeros(0), False
        self._data = data

    def _tables(self, table: Table) -> Iterator[Table]:
        refuse_per_row(table, *(group.family.per_row for group in self._groups))
        for group in self._groups:
            yield table.select(group.columns, group.family.per_row)

    def _admit(self, found: NDArray[Any], given: Any) -> None:
        """Make room for new classes."""
        known = self.classes_
        if given is not None:
            given = read_labels(given, np.size(given), "classes")[0]
        kinds = {is_text(each) for each in (known, found, given) if each is not None and len(each)}
        if len(kinds) > 1:
            raise ValueError("y and classes must always hold one kind of label: text or numbers.")
        if given is not None:
            lost = set(known.tolist()) - set(given.tolist())
            if lost or (self._closed and len(given) > len(known)):
                raise ValueError(f"classes must list the same classes as before: {known.tolist()}.")
            known, self._closed = given, True
        new = set(found.tolist()) - set(known.tolist())
        if new and self._closed:
            raise ValueError(f"y holds {min(new)!r}, which is not among classes.")
        classes = known if not new else np.union1d(known, found) if len(known) else found
        if classes is self.classes_:
            return
        places, counts = np.searchsorted(classes, self.classes_), np.zeros(len(classes))
        counts[places] = self.class_count_
        self.classes_, self.class_count_ = classes, counts
        self._tallies = [each and each.with_classes(places, len(classes)) for each in self._tallies]

    def _add(self, batch: Batch) -> None:
        added = np.bincount(batch.labels, batch.weights, batch.n_classes)
        self.class_count_ = self.class_count_ + added
        self.class_prior_ = self._class_probabilities()
        self._densities: list[Densities | None] = []
        self._tallies = list(self._tallies)
        for at, table in enumerate(self._tables(batch.table)):
            own = batch if table is batch.table else replace(batch, table=table)
            tally = self._tallies[at]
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

    def _evidence(self, X: Any, **per_row: Any) -> tuple[list[Part], int, Floats]:
        """Return what each group of columns says, the number of rows, and the log prior."""
        check_is_fitted(self, "classes_")
        table = read_table(self, X, reset=False, **per_row)
        pairs = zip(self._densities, self._tables(table), strict=True)
        parts = [each.of(own) for each, own in pairs if each is not None]
        return parts, table.n_rows, np.log(self.class_prior_)

    def predict(self, X: Any, *, sd: Any = None, trials: Any = None) -> NDArray[Any]:
        """Return each row's likeliest class."""
        places = likeliest(*self._evidence(X, sd=sd, trials=trials))
        return self.classes_.take(places)

    def predict_proba(self, X: Any, *, sd: Any = None, trials: Any = None) -> Floats:
        """Return each row's probability of each class, in the order of ``classes_``."""
        return probabilities(*self._evidence(X, sd=sd, trials=trials), False)

    def predict_log_proba(self, X: Any, *, sd: Any = None, trials: Any = None) -> Floats:
        """Return the logs of ``predict_proba``, which stay finite."""
        return probabilities(*self._evidence(X, sd=sd, trials=trials), True)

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


def _fingerprint(X: Any, table: Table, labels: NDArray[np.intp], classes: Any) -> Fingerprint:
    """A matrix is digested along its rows, which is faster than by columns."""
    if type(X) is np.ndarray and X.dtype.kind in "biuf":
        cells = fingerprint(X)
    elif table.sparse is None and not table.categories and table.n_rows <= MOST_COPIED_ROWS:
        cells = fingerprint(table.read(slice(None)))
    else:
        cells = fingerprint_of_table(table)
    return Fingerprint(cells.columns + fingerprint_of_codes(labels, classes).columns)
