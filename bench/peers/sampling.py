"""fb.sample in smallest bulk ESS per second, and the emcee drop-in in seconds.

Everything runs on one thread with its warm-up counted, and nothing's compiling is counted.
"""

from dataclasses import replace
from functools import partial

import numpy as np

import fastbayes as fb
from fastbayes.chains.diagnostics import ess_bulk
from fastbayes.dropin import emcee as dropin

from ..measure import Row, best_time, run_r, timed
from ..workloads import sampling as workloads

N_DRAWS = 20_000


def our_rate(problem):
    """The median of three seeds."""
    run = partial(fb.sample, problem.log_density, problem.start, args=problem.args, n_jobs=1)
    run(random_state=0)
    runs = [timed(partial(run, n_draws=N_DRAWS, random_state=seed)) for seed in (1, 2, 3)]
    return np.median([draws.ess().min() / seconds for seconds, draws in runs])


def run_ensemble(library, problem, n_steps, n_walkers=32, moves=None):
    np.random.seed(0)  # noqa: NPY002
    sampler = library.EnsembleSampler(
        n_walkers, len(problem.start), problem.log_density, args=problem.args, moves=moves
    )
    sampler.run_mcmc(problem.ball(n_walkers), n_steps)
    return sampler


def against_emcee(case, problem):
    """emcee takes as many steps as we keep draws, and its first tenth is dropped."""
    import emcee

    ours, n_walkers = our_rate(problem), max(32, 2 * len(problem.start) + 2)
    run_ensemble(emcee, problem, 1, n_walkers)
    seconds, sampler = timed(lambda: run_ensemble(emcee, problem, N_DRAWS, n_walkers))
    chains = sampler.get_chain(discard=N_DRAWS // 10, thin=5).swapaxes(0, 1)
    yield Row(case, "emcee", ours, ess_bulk(chains).min() / seconds, "ESS/s")


def pima_numba():
    problem = workloads.pima().compiled()
    ours, (design, outcomes) = our_rate(problem), problem.args
    seconds, *draws = run_r(
        f"""time <- system.time(
            fit <- MCMClogit(y ~ X - 1, burnin=1000, mcmc={N_DRAWS}, b0=0, B0=0.01))
        cat(time[["elapsed"]], t(fit))""",
        ["MCMCpack"],
        X=design,
        y=outcomes,
    )
    theirs = ess_bulk(np.reshape(draws, (1, N_DRAWS, -1))).min() / seconds
    yield Row("Pima, numba", "MCMClogit", ours, theirs, "ESS/s")
    yield Row("Pima, numba", "nutpie", ours, nutpie_rate(design, outcomes), "ESS/s")


def nutpie_rate(design, outcomes):
    import numba
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc

    @numba.njit
    def with_gradient(coefficients):
        scores = design @ coefficients
        odds = np.exp(scores)
        value = outcomes @ scores - np.log1p(odds).sum() - coefficients @ coefficients / 200
        return value, (outcomes - odds / (1 + odds)) @ design - coefficients / 100

    n_dims = design.shape[1]
    with_gradient(np.zeros(n_dims))
    model = from_pyfunc(
        n_dims,
        lambda: with_gradient,
        lambda *_: lambda x: {"x": x},
        [np.dtype(float)],
        [(n_dims,)],
        ["x"],
    )
    seconds, trace = timed(
        lambda: nutpie.sample(model, draws=N_DRAWS, chains=4, cores=1, seed=0, progress_bar=False)
    )
    return ess_bulk(trace.posterior["x"].to_numpy()).min() / seconds


def drop_in():
    import emcee

    plain = workloads.gaussian(10)
    loops = replace(plain, log_density=workloads.gaussian_in_loops).compiled()
    for label, problem in ("NumPy", plain), ("numba @", plain.compiled()), ("numba loops", loops):
        times = []
        for library in dropin, emcee:
            run_ensemble(library, problem, 1)
            times.append(best_time(partial(run_ensemble, library, problem, 5000)))
        yield Row(f"5,000 steps, {label}", "emcee", *times)


def drop_in_moves():
    import emcee

    problem = workloads.gaussian(10).compiled()
    for name, args in [
        ("DEMove", ()),
        ("DESnookerMove", ()),
        ("WalkMove", ()),
        ("KDEMove", ()),
        ("GaussianMove", (0.5,)),
    ]:
        times = []
        for library in dropin, emcee:
            run = partial(run_ensemble, library, problem, moves=getattr(library.moves, name)(*args))
            run(1)
            times.append(best_time(partial(run, 1000), repeats=2))
        yield Row(f"{name}, 1,000 steps, numba", "emcee", *times)


def diagnostics():
    import arviz

    draws = fb.sample(lambda x: -x @ x / 2, np.zeros(10), n_draws=N_DRAWS, random_state=0)
    converted = draws.to_arviz()
    ours, theirs = best_time(draws.summary), best_time(lambda: arviz.summary(converted))
    yield Row("summary of 4 x 20,000 x 10", "ArviZ", ours, theirs)


CASES = {
    "pima": lambda: against_emcee("Pima, NumPy", workloads.pima()),
    "pima_numba": pima_numba,
    "gaussian10": lambda: against_emcee("10-d Gaussian, numba", workloads.gaussian(10).compiled()),
    "gaussian50": lambda: against_emcee("50-d Gaussian, NumPy", workloads.gaussian(50)),
    "banana": lambda: against_emcee("banana, Python", workloads.banana()),
    "schools": lambda: against_emcee("eight schools, NumPy", workloads.eight_schools()),
    "schools_centred": lambda: against_emcee(
        "eight schools centred, NumPy", workloads.eight_schools(centred=True)
    ),
    "dropin": drop_in,
    "dropin_moves": drop_in_moves,
    "diagnostics": diagnostics,
}
