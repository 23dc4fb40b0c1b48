"""The random variates and vector functions on NumPy arrays, so that they can be tested alone."""

from libc.stdint cimport uint64_t

import numpy as np

from fastbayes.core cimport _random as random
from fastbayes.core._choice cimport choice_kernels
from fastbayes.core._special cimport log_gamma
from fastbayes.core._tile cimport padded


def variates(str name, Py_ssize_t count, uint64_t key, double a=0.0, double b=0.0):
    """The name "first" takes one uniform from each of consecutive subkeys."""
    cdef random.Stream stream
    cdef double rest
    random.seed(&stream, key)
    result = np.empty(count)
    cdef double[::1] out = result
    for at in range(count):
        if name == "first":
            random.seed(&stream, random.subkey(key, at))
            out[at] = random.uniform(&stream)
        elif name == "uniform":
            out[at] = random.uniform(&stream)
        elif name == "below":
            out[at] = random.below(&stream, <unsigned int>a)
        elif name == "normal":
            out[at] = random.normal(&stream)
        elif name == "exponential":
            out[at] = random.exponential(&stream)
        elif name == "gamma":
            out[at] = random.gamma(&stream, a)
        elif name == "log_gamma":
            out[at] = random.log_gamma_variate(&stream, a)
        elif name == "log_beta":
            out[at] = random.log_beta_variate(&stream, a, b, &rest)
        elif name == "poisson":
            out[at] = random.poisson(&stream, a)
        elif name == "binomial":
            out[at] = random.binomial(&stream, <long long>a, b)
        else:
            raise ValueError(f"No variate {name!r}.")
    return result


def evaluate(str name, values):
    """Apply "exp", "log" or "log_gamma"."""
    result = np.resize(np.asarray(values, float), padded(len(values)))
    cdef double[::1] out = result
    if name == "exp":
        choice_kernels().exp(&out[0], out.shape[0])
    elif name == "log":
        choice_kernels().log(&out[0], out.shape[0])
    else:
        for at in range(out.shape[0]):
            out[at] = log_gamma(out[at])
    return result[:len(values)]
