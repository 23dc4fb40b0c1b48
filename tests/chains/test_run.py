import time

import pytest

from fastbayes.chains.run import Budget, run_chains
from fastbayes.chains.settings import RunSettings, thread_count


class Counting:
    def __init__(self):
        self.calls = []

    def warm_up(self, control):
        self.calls.append("warm")

    def draw(self, n_draws, control):
        self.calls.append(n_draws)
        control.add_work(n_draws)


class Waiting(Counting):
    """Warms up until it is told to stop."""

    def warm_up(self, control):
        while not control.hurried:
            time.sleep(0.001)
        self.cancelled = control.cancelled


def calls_of(verdicts, settings=None, **options):
    chains, verdicts = [Counting(), Counting()], iter(verdicts)
    verdict = run_chains(
        chains, settings or RunSettings(), Budget(10, 50), verdicts.__next__, **options
    )
    assert chains[0].calls == chains[1].calls
    return verdict, chains[0].calls


def test_rounds_grow_until_the_verdict_or_the_budget():
    assert calls_of([False, True]) == (True, ["warm", 10, 10])
    assert calls_of([False] * 9) == (False, ["warm", 10, 10, 20, 10])
    assert calls_of([False] * 9, spent=lambda: True) == (False, ["warm", 10])


def test_n_draws_is_one_round_past_any_budget():
    assert calls_of([False], RunSettings(n_draws=70)) == (False, ["warm", 70])


def test_after_warm_up_comes_between_the_phases():
    chain = Counting()
    run_chains([chain], RunSettings(), Budget(3, 3), lambda: True, lambda: chain.calls.append("!"))
    assert chain.calls == ["warm", "!", 3]


def test_max_time_hurries_the_warm_up_and_still_draws_equally():
    chains = [Waiting() for _ in range(3)]
    run_chains(chains, RunSettings(max_time=0.05, n_jobs=2), Budget(10, 10**15), lambda: False)
    assert not any(chain.cancelled for chain in chains)
    assert sum(chains[0].calls) == sum(chains[2].calls) >= 4


def test_one_chain_s_error_cancels_the_others():
    waiting, failing = Waiting(), Counting()
    failing.warm_up = lambda control: 1 / 0
    with pytest.raises(ZeroDivisionError):
        run_chains([waiting, failing], RunSettings(n_jobs=2), Budget(1, 1), lambda: True)
    assert waiting.cancelled


@pytest.mark.parametrize(("progress", "shown"), [(True, True), (False, False), ("auto", False)])
def test_a_bar_in_a_pipe_only_on_request(progress, shown, capsys):
    calls_of([True], RunSettings(progress=progress))
    assert bool(capsys.readouterr().err) == shown


@pytest.mark.parametrize(
    "wrong",
    [
        {"n_chains": 0},
        {"n_warmup": -1},
        {"n_draws": 1.5},
        {"n_draws": True},
        {"max_time": 0},
        {"n_jobs": 0},
        {"progress": "yes"},
    ],
)
def test_bad_settings_are_named(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        RunSettings(**wrong)


def test_thread_count():
    assert thread_count(3) == 3
    assert thread_count(None) == thread_count(-1) >= 1
