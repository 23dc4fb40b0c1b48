"""The processes against the fastest plain NumPy and SciPy that we know for each job."""

import numpy as np
from scipy import stats
from scipy.special import gammaln

from fastbayes import processes

from ..measure import Row, best_time

ALPHA, DISCOUNT = 5.0, 0.3


def seating(n, rng):
    """Each customer copies an earlier one or opens a table; pointers are followed by doubling."""
    own = np.arange(n)
    parents = np.minimum(rng.random(n) * (own + ALPHA), own).astype(int)
    opens = parents == own
    while not opens[parents].all():
        parents = parents[parents]
    return (np.cumsum(opens) - 1)[parents]


def partition_log_prob(labels):
    sizes = np.bincount(labels)
    tables = len(sizes) * np.log(ALPHA) + gammaln(sizes).sum()
    return tables + gammaln(ALPHA) - gammaln(ALPHA + len(labels))


def tables_law(n):
    law = np.ones(1)
    for seated in range(n):
        law = np.convolve(law, np.array([seated, ALPHA]) / (seated + ALPHA))[:400]
    return law


def urn(n, rng):
    tables = seating(n, rng)
    return rng.normal(size=tables.max() + 1)[tables]


def sticks(shape, discount, rng):
    if discount:
        shares = rng.beta(1 - discount, ALPHA + discount * np.arange(1, shape[1] + 1), shape)
        kept = 1 - shares
    else:
        kept = rng.random(shape) ** (1 / ALPHA)
        shares = 1 - kept
    shares[:, 1:] *= np.cumprod(kept[:, :-1], axis=1)
    return shares


def buffet(n, rng):
    rows = np.arange(n)
    firsts = np.repeat(rows, rng.poisson(ALPHA / (rows + 1)))
    features = rng.random((n, len(firsts)), np.float32) < rng.beta(1, firsts + 1)
    features &= rows[:, None] > firsts
    features[firsts, np.arange(len(firsts))] = True
    return features


def buffet_log_prob(features):
    n, takers = len(features), np.count_nonzero(features, axis=0)
    packed = np.ascontiguousarray(np.packbits(features, axis=0).T)
    repeats = np.unique(packed.view(f"V{packed.shape[1]}"), return_counts=True)[1]
    dishes = np.log(ALPHA) + gammaln(takers) + gammaln(n - takers + 1) - gammaln(n + 1)
    return dishes.sum() - gammaln(repeats + 1).sum() - ALPHA * np.sum(1 / np.arange(1, n + 1))


def posterior_draw(data, rng):
    values, counts = np.unique(data, return_counts=True)
    shares, fresh = rng.dirichlet(np.append(counts, ALPHA)), sticks((1, 140), 0.0, rng)[0]
    return np.append(values, rng.normal(size=140)), np.append(shares[:-1], shares[-1] * fresh)


def posterior_cdf(data, x):
    below = np.searchsorted(np.sort(data), x, "right")
    return (below + ALPHA * stats.norm.cdf(x)) / (len(data) + ALPHA)


def calls(n):
    rng, shape = lambda: np.random.default_rng(0), (n // 50, 50)
    restaurant, dishes = processes.ChineseRestaurant(ALPHA), processes.IndianBuffet(ALPHA)
    balls, process = processes.PolyaUrn(ALPHA), processes.DirichletProcess(ALPHA)
    labels, features = restaurant.sample(n, random_state=0), buffet(n, rng())
    data, measure = balls.sample(n, random_state=0), process.sample(random_state=0)
    weights, grid = measure.weights / measure.weights.sum(), np.linspace(-3, 3, 200)
    yield "seating", lambda: restaurant.sample(n, random_state=0), lambda: seating(n, rng())
    yield "log_prob", lambda: restaurant.log_prob(labels), lambda: partition_log_prob(labels)
    yield "tables_distribution", lambda: restaurant.tables_distribution(n), lambda: tables_law(n)
    yield "urn", lambda: balls.sample(n, random_state=0), lambda: urn(n, rng())
    for discount in 0.0, DISCOUNT:
        breaker = processes.StickBreaking(ALPHA, discount)
        yield (
            f"sticks, discount {discount}",
            lambda breaker=breaker: breaker.sample(shape[1], shape[0], random_state=0),
            lambda discount=discount: sticks(shape, discount, rng()),
        )
    yield "buffet", lambda: dishes.sample(n, random_state=0), lambda: buffet(n, rng())
    yield "buffet log_prob", lambda: dishes.log_prob(features), lambda: buffet_log_prob(features)
    yield (
        "posterior measure",
        lambda: process.posterior(data).sample(random_state=0),
        lambda: posterior_draw(data, rng()),
    )
    yield (
        "posterior cdf",
        lambda: process.posterior(data).cdf(grid),
        lambda: posterior_cdf(data, grid),
    )
    yield (
        "values of a measure",
        lambda: measure.sample(n, random_state=0),
        lambda: rng().choice(measure.atoms, n, p=weights),
    )


def wide():
    for n, repeats in (100, 200), (10_000, 10), (1_000_000, 2):
        for name, *pair in calls(n):
            ours, theirs = (1e3 * best_time(call, repeats) for call in pair)
            yield Row(f"{name}, {n:,}", "NumPy", ours, theirs, "ms")


CASES = {"wide": wide}
