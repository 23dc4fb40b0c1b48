"""The families, naive Bayes and the mixture regressor against scikit-learn."""

import warnings
from functools import partial

import numpy as np
from scipy.special import logsumexp
from sklearn import naive_bayes
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer
from sklearn.metrics import adjusted_rand_score, log_loss
from sklearn.metrics.cluster import contingency_matrix
from sklearn.mixture import BayesianGaussianMixture
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import KNeighborsRegressor
from threadpoolctl import threadpool_limits

import fastbayes as fb

from ..measure import Row, best_time, shared_file, timed
from ..workloads import tables
from ..workloads.mixtures import LABELLED_SETS, labelled, mix
from .mixtures import fit, slope


def _finite(X, n_components, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fb.ConvergenceWarning)
        return fb.FiniteMixture(n_components, random_state=0, progress=False, **options).fit(X)


def _variational(X, n_components, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return BayesianGaussianMixture(n_components=n_components, random_state=0, **options).fit(X)


def sweep(covariance):
    X = mix(30_000, 100, 20).X
    ours = {"family": fb.families.Gaussian(covariance), "n_chains": 1, "n_jobs": 1, "screen": False}
    theirs = {"covariance_type": covariance, "tol": 0, "init_params": "random_from_data"}
    many = 4 if covariance == "tied" else 21
    with threadpool_limits(1):
        seconds = (
            slope(lambda k: _finite(X, 20, n_draws=k, **ours), 32, 288),
            slope(lambda k: _variational(X, 20, max_iter=k, **theirs), 1, many),
        )
    per_row = 1e9 / len(X) * np.array(seconds)
    yield Row(f"{covariance} sweep, d=100, K=20", "BayesianGaussianMixture", *per_row, "ns/row")


def penguins():
    import pandas as pd

    frame = pd.read_csv(shared_file("penguins.csv"))
    for columns in (frame.columns[2:6], frame.columns[1:7]):
        seconds, model = timed(partial(fit, frame[columns]))
        score = adjusted_rand_score(frame.species, model.labels_)
        found = f"{model.n_clusters_} clusters, ARI {score:.3f}, {seconds:.2f} s"
        yield f"{len(columns)} columns: {found}"


def _latent_classes(train, test, n_classes=2):
    """The held-out mean log probability under the best of five EM fits, smoothed by adding one."""
    import pandas as pd

    both = pd.concat([train, test])
    cells = pd.get_dummies(both).to_numpy(float)
    owners = np.repeat(np.arange(both.shape[1]), both.nunique())
    seen, rng, fits = cells[: len(train)], np.random.default_rng(0), []
    for _ in range(5):
        shares = rng.dirichlet(np.ones(n_classes), len(seen))
        for _ in range(100):
            counts = shares.T @ seen + 1
            chances = counts / (counts @ (owners[:, None] == owners))
            joint = cells @ np.log(chances).T + np.log(shares.mean(axis=0))
            scores = logsumexp(joint, axis=1)
            shares = np.exp(joint - scores[:, None])[: len(seen)]
        fits.append((scores[: len(seen)].mean(), scores[len(seen) :].mean()))
    return max(fits)[1]


def categories():
    for name in ("housevotes", "mushroom"):
        X, y = tables.categorical_frame(name)
        seconds, model = timed(partial(fit, X))
        purity = contingency_matrix(y, model.labels_).max(axis=0).sum() / len(y)
        note = f"all rows: {model.n_clusters_} clusters, purity {purity:.3f}, {seconds:.1f} s"
        train, test = X[: len(X) * 4 // 5], X[len(X) * 4 // 5 :]
        losses = -fit(train).score(test), -_latent_classes(train, test)
        yield Row(f"{name}, held out", "2 latent classes", *losses, "nats", note)


def _against_one_component(name, X, n_train):
    seconds, model = timed(partial(fit, X[:n_train]))
    losses = -model.score(X[n_train:]), -_finite(X[:n_train], 1, n_draws=100).score(X[n_train:])
    note = f"{model.n_clusters_} clusters, {seconds:.1f} s"
    yield Row(f"{name}, held out", "one component", *losses, "nats", note)


def digits():
    yield from _against_one_component("digits", labelled("digits")[0], 1400)


def words():
    yield from _against_one_component("sms_spam", tables.word_counts()[0], 4500)


def fashion(n_train=60_000):
    X = labelled("fashion_pca32", most_rows=None)[0].astype(float)
    train, test = X[:n_train], X[60_000:]
    (ours, model), (theirs, peer) = (
        timed(lambda: fit(train)),
        timed(lambda: _variational(train, 30)),
    )
    case, name = f"fashion_pca32, {n_train:,} rows", "BayesianGaussianMixture"
    yield Row(case, name, ours, theirs)
    note = f"one component: {-_finite(train, 1, n_draws=20).score(test):.2f}"
    yield Row("held out", name, -model.score(test), -peer.score(test), "nats", note)


def imputation():
    X, gappy = tables.gappy_mix(5000, 8, 10)

    def error(fill):
        seconds, filled = timed(lambda: fill(gappy))
        return np.sqrt(np.mean((filled - X)[np.isnan(gappy)] ** 2)), seconds

    ours, seconds = error(lambda cells: fit(cells).impute(cells))
    for peer in (IterativeImputer(random_state=0), KNNImputer()):
        theirs, took = error(peer.fit_transform)
        note = f"{seconds:.2f} s against {took:.2f} s"
        yield Row("mix(5000, 8, 10), 20% removed", type(peer).__name__, ours, theirs, "rmse", note)


def naive_bayes_speed():
    rng = np.random.default_rng(0)
    y = rng.integers(10, size=1_000_000)
    points = rng.normal(size=(10, 20))[y] + rng.normal(size=(len(y), 20))
    codes = np.clip(points + 4, 0, 7).astype(int)
    for X, family, peer in [
        (points, "gaussian", naive_bayes.GaussianNB()),
        (codes, "categorical", naive_bayes.CategoricalNB()),
    ]:
        seconds = [
            best_time(lambda model=model, X=X: model.fit(X, y).predict_proba(X), 2)
            for model in (fb.NaiveBayes(family), peer)
        ]
        yield Row("fit and predict_proba, 1e6 x 20", type(peer).__name__, *seconds)


def _log_losses(name, X, y, peer, coded=None):
    _, y, counts = np.unique(y, return_inverse=True, return_counts=True)
    rows, losses = np.flatnonzero(counts[y] >= 5), []
    folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(rows, y[rows]))
    for model, cells in [(fb.NaiveBayes(), X), (peer, X if coded is None else coded)]:
        fits = ((model.fit(cells[rows[a]], y[rows[a]]), rows[b]) for a, b in folds)
        losses.append(np.mean([log_loss(y[b], each.predict_proba(cells[b])) for each, b in fits]))
    return Row(name, type(peer).__name__, *losses, "nats")


def naive_bayes_loss():
    for name in (*LABELLED_SETS, "digits", "pendigits", "shuttle", "skin", "fashion_pca32"):
        X, y = labelled(name)
        yield _log_losses(name, X.astype(float), y, naive_bayes.GaussianNB())
    yield _log_losses("sms_spam", *tables.word_counts(), naive_bayes.MultinomialNB())
    for name in ("housevotes", "mushroom"):
        X, y = tables.categorical_frame(name)
        codes = X.apply(lambda column: column.factorize(use_na_sentinel=False)[0]).to_numpy()
        peer = naive_bayes.CategoricalNB(min_categories=codes.max(axis=0) + 1)
        yield _log_losses(name, X.to_numpy(), y, peer, codes)


def curve():
    (X, y, _), (new, targets, truth) = tables.noisy_curve(1000), tables.noisy_curve(5000, seed=1)
    seconds, model = timed(lambda: fb.MixtureRegressor(random_state=0).fit(X, y))
    peer = GridSearchCV(KNeighborsRegressor(), {"n_neighbors": range(2, 100, 3)}).fit(X, y)
    errors = [np.sqrt(np.mean((each.predict(new) - truth) ** 2)) for each in (model, peer)]
    low, high = model.predict_interval(new, 0.9)
    note = f"90% intervals cover {np.mean((low < targets) & (targets < high)):.1%}, {seconds:.2f} s"
    yield Row("noisy curve, 1,000 rows", "nearest neighbours", *errors, "rmse", note)


def _compared(case, peer, ours, theirs):
    """The best of as many runs as fit in a fifth of a second."""
    seconds = []
    for call in (ours, theirs):
        first = timed(call)[0]
        seconds.append(best_time(call, min(int(0.2 / first) + 1, 200)) if first < 1 else first)
    return Row(case, type(peer).__name__, *seconds)


def _wide_bayes(n):
    import pandas as pd

    rng = np.random.default_rng(0)
    y = rng.integers(3, size=n)
    points = rng.normal(size=(n, 12)) + y[:, None]
    codes = rng.binomial(4, 0.2 + 0.2 * y[:, None], (n, 12))
    words = tables.word_counts()[0][rng.integers(5574, size=n)]
    for name, X, family, peer in [
        ("numbers", points, "auto", naive_bayes.GaussianNB()),
        ("frame", pd.DataFrame(points), "auto", naive_bayes.GaussianNB()),
        ("codes", codes, "categorical", naive_bayes.CategoricalNB()),
        ("flags", codes > 1, "bernoulli", naive_bayes.BernoulliNB()),
        ("sparse flags", words > 0, "bernoulli", naive_bayes.BernoulliNB()),
        ("sparse counts", words, "auto", naive_bayes.MultinomialNB()),
        ("dense counts", codes, "multinomial", naive_bayes.MultinomialNB()),
    ]:
        models = fb.NaiveBayes(family), peer
        for method in ("fit", "partial_fit", "predict_proba", "predict"):
            arguments = (X, y) if "fit" in method else (X,)
            calls = [partial(getattr(model, method), *arguments) for model in models]
            yield _compared(f"{name}, {method}, {n:,}", peer, *calls)


def _wide_imputation(n):
    X = tables.with_holes(mix(n, 6, 5, seed=3).X, 0.1)
    model = fit(X[:100_000])
    for peer in [IterativeImputer().fit(X[:10_000]), *[KNNImputer().fit(X)] * (n <= 1000)]:
        calls = partial(model.impute, X), partial(peer.transform, X)
        yield _compared(f"impute, {n:,}", peer, *calls)


def _wide_regression(n):
    """Boosted trees need a model for the mean and one for each end of an interval."""
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (n, 2))
    y = np.sin(2 * X[:, 0]) + X[:, 1] ** 2 / 2 + rng.normal(size=n) * (0.3 + 0.1 * X[:, 0])
    model, mean = fb.MixtureRegressor(random_state=0), HistGradientBoostingRegressor()
    ends = [HistGradientBoostingRegressor(loss="quantile", quantile=q) for q in (0.025, 0.975)]
    for method, ours, theirs in [
        ("fit", lambda: model.fit(X, y), lambda: [each.fit(X, y) for each in (mean, *ends)]),
        ("predict", lambda: model.predict(X), lambda: mean.predict(X)),
        ("interval", lambda: model.predict_interval(X), lambda: [e.predict(X) for e in ends]),
    ]:
        yield _compared(f"regressor, {method}, {n:,}", mean, ours, theirs)


def wide(sizes=(100, 10_000), parts=(_wide_bayes, _wide_imputation, _wide_regression)):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for part in parts:
            for n in sizes:
                yield from part(n)


CASES = {
    "wide": wide,
    "wide_large": partial(wide, [1_000_000], [_wide_bayes, _wide_imputation]),
    "wide_large_regression": partial(wide, [1_000_000], [_wide_regression]),
    **{name: partial(sweep, name) for name in ("diag", "spherical", "tied")},
    **{case.__name__: case for case in (penguins, categories, digits, words, imputation, curve)},
    "fashion": fashion,
    "fashion_tenth": partial(fashion, 6000),
    "naive_bayes_speed": naive_bayes_speed,
    "naive_bayes_loss": naive_bayes_loss,
}
