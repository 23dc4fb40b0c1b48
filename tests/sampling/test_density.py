import ctypes
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import LowLevelCallable

import fastbayes as fb
from fastbayes.sampling._density import Sum
from fastbayes.sampling.density import as_density
from tests.sampling.targets import assert_mean, standard_normal

numba = pytest.importorskip("numba")
POINTS = np.array([[0.5, 1.0], [-1.0, 2.0]])
C_DENSITY = ctypes.CFUNCTYPE(
    ctypes.c_double, ctypes.c_int, ctypes.POINTER(ctypes.c_double), ctypes.c_void_p
)


@numba.njit
def shifted(x, centre):
    if x[0] > centre[2]:
        raise KeyError("too far")
    return -((x[0] - centre[0]) ** 2 + (x[1] - centre[1]) ** 2) / 2


def test_numba_arguments_of_every_plain_kind():
    @numba.njit
    def density(x, matrix, pair, flag, count, extra=0.5):
        return x[0] * matrix[1, 0] + x[1] * pair[0][1] + pair[1] + flag + count + extra

    frozen = np.arange(6)[::-2]
    frozen.flags.writeable = False
    args = np.asfortranarray([[1.0, 2], [3, 4]]), (frozen, np.float32(0.25)), True, 7
    wrapped = as_density(density, 2, args)
    assert wrapped.compiled
    assert list(wrapped(POINTS)) == [density.py_func(x, *args) for x in POINTS]


def test_other_numba_arguments_go_through_python():
    wrapped = as_density(numba.njit(lambda x, word: x[0] * len(word)), 2, ("abc",))
    assert list(wrapped(POINTS)) == [1.5, -3.0]


@pytest.mark.parametrize("method", ["auto", "gibbs", "ensemble", "tempering"])
def test_threads_and_compiling_change_nothing(method):
    options = {"args": (np.array([1.0, 2, np.inf]),), "method": method, "random_state": 0}
    one = fb.sample(shifted, [0, 0], n_jobs=1, **options)
    assert_mean(one.array, [1, 2])
    np.testing.assert_array_equal(fb.sample(shifted, [0, 0], n_jobs=3, **options).array, one.array)
    np.testing.assert_allclose(
        fb.sample(shifted.py_func, [0, 0], **options).array, one.array, atol=1e-6
    )


def test_a_numba_exception_is_the_original():
    with pytest.raises(KeyError, match="too far") as caught:
        fb.sample(shifted, [0, 0], args=(np.array([0, 0, 3.5]),), n_draws=10**5, random_state=0)
    assert caught.value.point[0] > 3.5
    assert caught.value.draws.array[..., 0].max(initial=0) <= 3.5


def test_a_numba_density_with_scratch_space_stays_in_one_thread():
    @numba.njit
    def scratching(x, scratch):
        scratch[0] = x[0] * x[0]
        return -scratch[0] / 2

    assert not as_density(scratching, 1, (np.zeros(1),)).suits_threads(np.zeros((1, 1)))
    assert as_density(shifted, 2, (np.ones(3),)).suits_threads(POINTS)


def test_a_numba_density_that_forgets_its_sum():
    with pytest.raises(ValueError, match="sum missing"):
        fb.sample(numba.njit(lambda x: x), [0, 0])


def test_a_low_level_callable_gets_its_user_data():
    @C_DENSITY
    def density(n, x, data):
        x[0] -= ctypes.cast(data, ctypes.POINTER(ctypes.c_double))[0]  # writes to its argument
        return -sum(x[dim] ** 2 for dim in range(n)) / 2

    centre = ctypes.c_double(5.0)
    wrapped = LowLevelCallable(density, ctypes.c_void_p(ctypes.addressof(centre)))
    assert_mean(fb.sample(wrapped, [0, 0], n_jobs=1, random_state=0).array, [5, 0])


def test_a_raising_cfunc_is_not_taken_for_zero(monkeypatch):
    monkeypatch.setattr(sys, "unraisablehook", sys.unraisablehook)

    @numba.cfunc("float64(intc, CPointer(float64), voidptr)")
    def density(n, x, data):
        if x[0] > 2:
            raise KeyError("too far")
        return -(x[0] ** 2) / 2

    for form in density, LowLevelCallable(density.ctypes):
        with pytest.raises(KeyError, match="too far") as caught:
            fb.sample(form, [0], random_state=0)
        assert caught.value.point[0] > 2


def test_a_wrong_c_signature_is_refused():
    with pytest.raises(TypeError, match="signature"):
        fb.sample(LowLevelCallable(ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(abs)), [0])


@pytest.mark.parametrize("vectorize", [False, True])
def test_a_sum_skips_what_its_first_term_rules_out(vectorize):
    prior = as_density(lambda x: 1.0 if x[0] > 0 else -np.inf, 2)
    likelihood = as_density(lambda x: np.log(x[..., 0]), 2, vectorize=vectorize)
    assert list(Sum(prior, likelihood)(POINTS)) == [1 + np.log(0.5), -np.inf]


def test_a_density_may_keep_or_change_its_argument():
    seen = []

    def density(x):
        value = standard_normal(x)
        seen.append((x, x.copy()) if len(seen) % 2 else (0, 0))
        x *= 1 if len(seen) % 2 == 0 else 100
        return value

    assert_mean(fb.sample(density, [1, 1], random_state=0).array ** 2, 1)
    assert all(np.array_equal(kept, copy) for kept, copy in seen)


@pytest.mark.slow
def test_a_cython_user_can_subclass_density(tmp_path):
    pytest.importorskip("Cython")
    (tmp_path / "laplace.pyx").write_text(
        "from libc.math cimport fabs\n"
        "from fastbayes.sampling._density cimport Density\n"
        "cdef class Laplace(Density):\n"
        "    cdef double log_density(self, const double *point) noexcept nogil:\n"
        "        return -fabs(point[0] - 3)\n"
    )
    script = (
        f"import sys; sys.path.insert(0, {str(Path(fb.__file__).parents[1])!r})\n"
        "from Cython.Build import Cythonize; Cythonize.main(['-i', 'laplace.pyx'])\n"
        "import fastbayes, laplace\n"
        "draws = fastbayes.sample(laplace.Laplace(1), [0], random_state=0)\n"
        "assert abs(draws.mean()[0] - 3) < 5 * draws.mcse()[0]\n"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
