"""fb.sample in smallest bulk ESS per second, and the emcee drop-in in seconds.

Everything runs on one thread with its warm-up counted, and nothing's compiling is counted.
"""

import subprocess
import sys
import tempfile
from collections import deque
from copy import deepcopy
from dataclasses import replace
from functools import partial

import numpy as np

import fastbayes as fb
from fastbayes.chains.diagnostics import ess_bulk
from fastbayes.dropin import emcee as dropin

from ..measure import Row, best_time, run_r, timed
from ..workloads import sampling as workloads
from ..workloads.hard_targets import TARGETS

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
    import numba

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
    with_gradient = numba.njit(workloads.logistic_with_gradient)
    with_gradient(problem.start, *problem.args)
    seconds, chains = run_nutpie(lambda x: with_gradient(x, *problem.args), problem.start, N_DRAWS)
    yield Row("Pima, numba", "nutpie", ours, ess_bulk(chains).min() / seconds, "ESS/s")


def run_nutpie(with_gradient, start, n_draws, **options):
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc

    model = from_pyfunc(
        len(start),
        lambda: with_gradient,
        lambda *_: lambda x: {"x": x},
        [np.dtype(float)],
        [start.shape],
        ["x"],
    )
    run = partial(nutpie.sample, model, chains=4, cores=1, seed=0, progress_bar=False, **options)
    seconds, trace = timed(partial(run, draws=n_draws))
    return seconds, trace.posterior["x"].to_numpy()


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


def drop_in_on_data():
    """Here the density is the cost, and the drop-in shares a numba one between the cores."""
    import emcee

    for n_rows, n_steps in (100, 2000), (10_000, 300), (1_000_000, 40):
        problem, times = workloads.diamonds(n_rows).compiled(), []
        for library in dropin, emcee:
            run_ensemble(library, problem, 1)
            times.append(best_time(partial(run_ensemble, library, problem, n_steps), 2))
        yield Row(f"numba regression, {n_rows:,} rows", "emcee", *times)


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


def calibration():
    """The root mean square of the errors over the reported ones, in runs that converged."""
    for name, target in TARGETS.items():
        n_converged, scores = target().calibration(range(1000, 1030))
        kinds = ", ".join(f"{kind} {np.sqrt(np.mean(z**2)):.2f}" for kind, z in scores.items())
        every = np.concatenate(list(scores.values()), axis=None)
        note = f"{n_converged} of 30 converged; {kinds}; largest {np.abs(every).max():.1f}"
        yield Row(name, "honest errors", np.sqrt(np.mean(every**2)), 1.0, "rms z", note)


def rows(n_rows):
    """A default call. emcee starts from our draws, and nutpie learns the correlations.

    At a million rows the peers run on sufficient statistics, and are charged only what their
    number of calls to the real density would cost.
    """
    import emcee

    problem = workloads.diamonds(n_rows)
    start, args, case = problem.start, problem.args, f"regression, {n_rows:,} rows"
    fb.sample(lambda x: -x @ x, [0.0], random_state=0)
    seconds, draws = timed(lambda: fb.sample(problem.log_density, start, args=args, random_state=0))
    ours, note = (
        draws.ess().min() / seconds,
        f"{draws.info['n_evaluations']} calls, {seconds:.2g} s",
    )
    factor, calls = np.linalg.qr(np.column_stack(args), mode="r"), []

    def summarised(x):
        calls.append(None)
        value, gradient = workloads.regression_with_gradient(x, factor[:, :-1], factor[:, -1])
        gradient[-1] -= n_rows - len(factor)
        return value - (n_rows - len(factor)) * x[-1], gradient

    def run_emcee(density):
        sampler = emcee.EnsembleSampler(32, len(start), density)
        sampler.random_state = np.random.RandomState(0).get_state()
        seconds, _ = timed(lambda: sampler.run_mcmc(draws.array[0, ::30][:32], 2000))
        return seconds, sampler.get_chain().swapaxes(0, 1)

    nuts = partial(run_nutpie, start=start, n_draws=1000, low_rank_modified_mass_matrix=True)
    for peer, run, function, stand_in in [
        ("emcee", run_emcee, problem.log_density, lambda x: summarised(x)[0]),
        ("nutpie", nuts, workloads.regression_with_gradient, summarised),
    ]:
        if n_rows < 1_000_000:
            seconds, chains = run(lambda x, function=function: function(x, *args))
        else:
            calls.clear()
            chains = run(stand_in)[1]
            seconds = len(calls) * best_time(partial(function, start, *args), 20)
        yield Row(case, peer, ours, ess_bulk(chains).min() / seconds, "ESS/s", note)


def whole_script():
    """From starting Python to a summary of over 400 effective draws of a 3-d Gaussian."""
    head = "import numpy as np\ndef f(x): return -x @ x / 2\n"
    walkers = (
        "s = emcee.EnsembleSampler(32, 3, f); s.run_mcmc(np.random.randn(32, 3), 700)\n"
        "s.get_chain(discard=150, flat=True).mean(axis=0)"
    )
    ours, drop_in, theirs = (
        best_time(partial(subprocess.run, [sys.executable, "-c", head + script], check=True))
        for script in (
            "import fastbayes as fb; fb.sample(f, np.zeros(3)).summary()",
            "from fastbayes.dropin import emcee\n" + walkers,
            "import emcee\n" + walkers,
        )
    )
    yield Row("whole script, fb.sample", "emcee", ours, theirs)
    yield Row("whole script, drop-in", "emcee", drop_in, theirs)


def gibbs():
    """The normal model's two conditionals, against a loop that neither checks nor diagnoses."""
    y = workloads.diamonds(100).args[1]
    conditionals = {
        "mu": lambda state, rng: rng.normal(y.mean(), np.sqrt(state["variance"] / len(y))),
        "variance": lambda state, rng: ((y - state["mu"]) ** 2).sum() / rng.chisquare(len(y)),
    }

    def loop(n_sweeps):
        state, rng, kept = {"mu": 0.0, "variance": 1.0}, np.random.default_rng(0), []
        for _ in range(n_sweeps):
            for name, conditional in conditionals.items():
                state[name] = conditional(state, rng)
            kept.append(list(state.values()))
        return np.array(kept)

    run = partial(fb.gibbs, conditionals, {"mu": 0.0, "variance": 1.0}, random_state=0)
    for n_draws in 1000, 25_000:
        ours, theirs = (
            best_time(partial(run, n_draws=n_draws)),
            best_time(partial(loop, 4 * (n_draws + 384))),
        )
        yield Row(f"gibbs, {4 * n_draws:,} draws", "a plain loop", ours, theirs)


def draws_methods(n_draws):
    import arviz

    problem = workloads.diamonds(100).compiled()
    whole = fb.sample(
        problem.log_density,
        problem.start,
        args=problem.args,
        n_draws=max(1000, n_draws // 4),
        random_state=0,
    )
    array = whole.array[:, : n_draws // 4].copy()
    converted = fb.Draws(array).to_arviz()
    for name, peer in [
        ("summary", lambda: arviz.summary(converted)),
        ("ess", lambda: arviz.ess(converted)),
        ("rhat", lambda: arviz.rhat(converted)),
        ("mcse", lambda: arviz.mcse(converted)),
        ("to_arviz", lambda: arviz.convert_to_inference_data(array)),
    ]:
        ours = best_time(lambda name=name: getattr(fb.Draws(array), name)())
        yield Row(f"{name}, {n_draws:,} draws", "ArviZ", ours, best_time(peer, 2))


def drop_in_calls(n_draws):
    """20 walkers on a cheap Python density. Runs of a million draws are timed on a tenth."""
    import emcee

    n_steps, start = n_draws // 20, np.random.default_rng(0).normal(size=(20, 4))
    n_run = min(n_steps, 5000)

    def density(x):
        return -0.5 * x.dot(x)

    def times(library, folder):
        def sampler(function=density, **options):
            return library.EnsembleSampler(20, 4, function, **options)

        def on_file():
            backend = library.backends.HDFBackend(f"{folder}/{library.__name__}.h5")
            backend.reset(20, 4)
            return sampler(backend=backend)

        filled, filed = sampler(backend=deepcopy(source.backend)), f"{folder}/source.h5"
        calls = {
            "run_mcmc": lambda: sampler().run_mcmc(start, n_run),
            "sample": lambda: deque(sampler().sample(start, iterations=n_run), 0),
            "vectorized": lambda: sampler(
                lambda x: -0.5 * np.vecdot(x, x), vectorize=True
            ).run_mcmc(start, n_run),
            "blobs": lambda: sampler(lambda x: (density(x), x[0])).run_mcmc(start, n_run),
            "HDF run_mcmc": lambda: on_file().run_mcmc(start, min(n_run, 500)),
            "HDF sample": lambda: deque(on_file().sample(start, iterations=min(n_run, 200)), 0),
            "HDF get_chain": lambda: library.backends.HDFBackend(filed).get_chain(flat=True),
            "get_chain": lambda: filled.get_chain(thin=2, flat=True),
            "get_autocorr_time": lambda: library.autocorr.integrated_time(
                source.get_chain(), tol=0
            ),
        }
        return {name: best_time(call, 2) for name, call in calls.items()}

    with tempfile.TemporaryDirectory() as folder:
        backend = dropin.backends.HDFBackend(f"{folder}/source.h5")
        source = dropin.EnsembleSampler(20, 4, density)
        for each in source, dropin.EnsembleSampler(20, 4, density, backend=backend):
            each.run_mcmc(start, n_steps)
        ours, theirs = times(dropin, folder), times(emcee, folder)
    for name in ours:
        yield Row(f"{name}, {n_draws:,} draws", "emcee", ours[name], theirs[name])


def wide():
    yield from whole_script()
    yield from gibbs()
    yield from drop_in_on_data()
    for case in rows, draws_methods, drop_in_calls:
        for size in 100, 10_000, 1_000_000:
            yield from case(size)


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
    "calibration": calibration,
    "wide": wide,
}
