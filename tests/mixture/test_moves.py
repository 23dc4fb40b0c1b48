"""Every move, alone and together, against the enumerated posterior of five rows."""

import pytest

from fastbayes.mixture._greedy import Greedy
from fastbayes.mixture._sweeper import Sweeper
from fastbayes.mixture._truncated import TruncatedSticks
from fastbayes.mixture._weights import FiniteWeights, WeightPrior
from tests.families.oracle import CASES
from tests.mixture import enumeration as exact

N_ROWS = 5
LIMIT = 4.8  # standard errors, for the worst of about 50 cells with 39 degrees of freedom

PRIORS = {
    "dp": (lambda: WeightPrior(1.3), exact.pitman_yor(1.3)),
    "dp_learned": (WeightPrior, exact.with_learned_alpha(exact.pitman_yor)),
    "pitman_yor": (lambda: WeightPrior(0.6, 0.7), exact.pitman_yor(0.6, 0.7)),
    "pitman_yor_learned": (
        lambda: WeightPrior(None, 0.3),
        exact.with_learned_alpha(lambda alpha: exact.pitman_yor(alpha, 0.3)),
    ),
    "finite": (lambda: FiniteWeights(3, 0.7), exact.dirichlet(3, 0.7)),
    "finite_unknown": (lambda: FiniteWeights(None, 0.7), exact.mixture_of_finite_mixtures(0.7)),
    "truncated": (lambda: TruncatedSticks(4, 2.0, 0.2), exact.truncated(4, 2.0, 0.2)),
    "truncated_learned": (
        lambda: TruncatedSticks(3),
        exact.with_learned_alpha(lambda alpha: exact.truncated(3, alpha)),
    ),
}


def configure(sweeper, move):
    sweeper.collapsed = move.startswith(("collapsed", "interleaved"))
    sweeper.blocked_between = 2 if move.startswith("interleaved") else 0
    sweeper.moves_labels = move != "split_merge"
    sweeper.attempts = 2.5 if move == "split_merge" else 0.7 if move.endswith("+") else 0.0
    if move.startswith(("sliced", "screened")):
        sweeper.atoms.small, sweeper.atoms.most_visible = 0.2, 0.6
    if move.startswith("screened"):
        sweeper.use_screen(forced=True)
        sweeper.screen.slack = 0.01  # tight bounds, so that rows really are skipped


def error(case, prior, move, n_sweeps, between=None):
    make_prior, probability = PRIORS[prior]
    sweeper = Sweeper(case.kernel, case.rows, make_prior(), key=7)
    configure(sweeper, move)
    sweeper.run(200)
    sampled = []
    for _ in range(n_sweeps):
        sweeper.run(1)
        if between:
            between(sweeper)
        sampled.append(exact.canonical(sweeper.data.array))
    return exact.worst_z(sampled, exact.posterior(N_ROWS, case.log_marginal, probability)[0])


MOVES = ["collapsed", "blocked", "sliced", "screened", "split_merge", "collapsed+", "screened+"]
MOVES += ["interleaved+"]
LENGTHS = [20_000, pytest.param(200_000, marks=pytest.mark.slow)]


@pytest.mark.parametrize("n_sweeps", LENGTHS)
@pytest.mark.parametrize(
    ("prior", "move"),
    [(p, m) for p in PRIORS for m in MOVES if not (p[:5] == "trunc" and m[:4] in ("coll", "inte"))],
)
def test_every_weight_prior(prior, move, n_sweeps):
    assert error(CASES["wishart"](N_ROWS, 2, 1), prior, move, n_sweeps) < LIMIT


def admitted(name, move):
    kernel = CASES[name](N_ROWS, 2, 2).kernel
    return {"coll": kernel.collapsible, "scre": kernel.bounded}.get(move[:4], True)


@pytest.mark.parametrize("n_sweeps", LENGTHS)
@pytest.mark.parametrize(
    ("name", "move"),
    [(n, m) for n in CASES for m in [*MOVES[:5], "blocked+"] if admitted(n, m)],
)
def test_every_family(name, move, n_sweeps):
    assert error(CASES[name](N_ROWS, 2, 2), "dp", move, n_sweeps) < LIMIT


def test_a_move_without_its_acceptance_step_fails():
    def sometimes_split_greedily(sweeper):
        if sweeper.n_sweeps % 5 == 0:
            Greedy(sweeper.data, sweeper.prior, sweeper.next_key()).split(sweeper.data.array[0])
            sweeper.settle()

    case = CASES["wishart"](N_ROWS, 2, 1)
    assert error(case, "dp", "collapsed", 20_000, sometimes_split_greedily) > LIMIT


def test_a_kernel_with_a_slightly_wrong_prior_fails():
    case = CASES["wishart"](N_ROWS, 2, 1)
    kappa, dof, scale = case.kernel.get_prior()
    case.kernel.set_prior(kappa, dof + 1, scale)
    assert error(case, "dp", "blocked+", 20_000) > LIMIT
