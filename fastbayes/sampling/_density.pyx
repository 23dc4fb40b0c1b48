"""Log densities that compiled samplers can call, whatever they were written in."""

cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_GetContext, PyCapsule_GetName, PyCapsule_GetPointer
from libc.math cimport INFINITY, NAN
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from ..chains._control cimport Control

import threading
from contextlib import suppress

import numpy as np

from ..chains.arrays import real_array

cnp.import_array()

cdef str RESULT = "What the log density returns"
cdef object unraisable = threading.local()


cdef extern from *:
    """
    #ifdef _MSC_VER
    static __declspec(thread) int fb_foreign_call;
    #else
    static _Thread_local int fb_foreign_call;
    #endif
    """
    int foreign_call "fb_foreign_call"
    object PyObject_Vectorcall(object function, PyObject **args, size_t n_args, PyObject *names)


ctypedef double (*Function)(int, double *, void *) noexcept nogil

cdef enum:
    OUTSIDE, INSIDE, RAISED  # this thread, with regard to a foreign function

cdef enum:
    STACK_VALUES = 64


cdef class Density:
    """A log density on vectors of ``n_dims`` floats.

    Calling it on an array of shape (n, n_dims) gives n values. An error that it raises carries
    the offending ``point``.
    """

    def __init__(self, Py_ssize_t n_dims):
        self.n_dims = n_dims
        self.compiled = True

    cdef double log_density(self, const double *point) noexcept nogil:
        return NAN

    cdef int evaluate(
        self, const double *points, Py_ssize_t n_points, double *values, bint strict
    ) except -1 nogil:
        cdef Py_ssize_t row
        for row in range(n_points):
            values[row] = self.log_density(points + row * self.n_dims)
            if not values[row] < INFINITY:
                if strict:
                    with gil:
                        self.refuse(copy_point(points + row * self.n_dims, self), values[row])
                values[row] = -INFINITY
        return 0

    cdef int add_to(
        self, const double *points, Py_ssize_t n_points, double *values, bint strict
    ) except -1 nogil:
        cdef Py_ssize_t row
        cdef double value
        if self.vectorized:
            with gil:
                totals = np.asarray(<double[:n_points]>values)
                wanted = totals > -INFINITY
                totals[wanted] += self(copy_points(points, n_points, self)[wanted], strict)
            return 0
        for row in range(n_points):
            if values[row] > -INFINITY:
                self.evaluate(points + row * self.n_dims, 1, &value, strict)
                values[row] += value
        return 0

    def __call__(self, points, bint strict=True):
        """With ``strict=False``, NaN, +inf and arithmetic or domain errors count as -inf."""
        cdef cnp.ndarray rows = np.ascontiguousarray(points, dtype=float)
        if rows.ndim != 2 or rows.shape[1] != self.n_dims:
            raise ValueError(f"points must have shape (n, {self.n_dims}); got {np.shape(rows)}.")
        cdef Py_ssize_t n_points = rows.shape[0]
        cdef cnp.ndarray values = np.empty(n_points)
        if n_points and self.compiled:
            with nogil:
                self.evaluate(<double *>rows.data, n_points, <double *>values.data, strict)
        elif n_points:
            self.evaluate(<double *>rows.data, n_points, <double *>values.data, strict)
        return values

    def probe(self, const double[:, ::1] points, Control control not None):
        """Evaluate as with ``strict=False``, but give up, leaving -inf, once hurried."""
        if points.shape[1] != self.n_dims:
            raise ValueError(f"points must have {self.n_dims} columns; got {points.shape[1]}.")
        result = np.full(points.shape[0], -INFINITY)
        cdef double[::1] values = result
        cdef Py_ssize_t row = 0, batch = points.shape[0] if self.vectorized else 1
        while row < points.shape[0] and not control.is_hurried():
            if self.compiled:
                with nogil:
                    self.evaluate(&points[row, 0], batch, &values[row], False)
            else:
                self.evaluate(&points[row, 0], batch, &values[row], False)
            row += batch
        return result

    def suits_threads(self, points):
        """Whether chains gain by, and are safe in, threads. It may try the given points."""
        return self.compiled

    def refuse(self, point, double value):
        error = ValueError(
            f"The log density is {'+inf' if value > 0 else 'NaN'} at {point.tolist()}. It must "
            "return a finite number, or -inf outside its support; bounds keep a sampler inside."
        )
        error.point = point
        raise error


cdef cnp.ndarray copy_point(const double *point, Density density):
    cdef cnp.npy_intp size = density.n_dims
    cdef cnp.ndarray copy = cnp.PyArray_EMPTY(1, &size, cnp.NPY_DOUBLE, 0)
    memcpy(copy.data, point, size * sizeof(double))
    return copy


cdef cnp.ndarray copy_points(const double *points, Py_ssize_t n_points, Density density):
    cdef cnp.npy_intp[2] shape = [n_points, density.n_dims]
    cdef cnp.ndarray copy = cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, 0)
    memcpy(copy.data, points, n_points * density.n_dims * sizeof(double))
    return copy


def blame(error, point):
    """Attach the point, or the batch of points, at which a density raised an error."""
    with suppress(AttributeError):  # a frozen exception takes no attributes
        error.point = point
        shown = point.tolist() if point.ndim == 1 else point
        error.add_note(f"The log density raised this at {shown}.")
    return error


cpdef double as_number(value) except? -1:
    """Return what a log density returned as a float, or say why it is not one."""
    if isinstance(value, float):
        return value
    array = real_array(RESULT, value)
    if array.size != 1:
        raise ValueError(
            f"The log density must return one number, but it returned a vector of shape "
            f"{array.shape}. Is a sum missing?"
        )
    return array.item()


cdef class PythonDensity(Density):
    """``function(point, *args)``. Each call gets an array of its own, to keep or to change.

    ``convert`` turns any result that is not a float into one.
    """

    cdef object function, convert
    cdef tuple args

    def __init__(self, function, Py_ssize_t n_dims, args=(), convert=as_number):
        self.function, self.n_dims, self.args, self.convert = function, n_dims, tuple(args), convert

    cdef int evaluate(
        self, const double *points, Py_ssize_t n_points, double *values, bint strict
    ) except -1 nogil:
        cdef Py_ssize_t row
        with gil:
            for row in range(n_points):
                values[row] = self.call(points + row * self.n_dims, strict)
        return 0

    cdef double call(self, const double *point, bint strict) except? -1:
        cdef PyObject *arguments[STACK_VALUES]
        cdef Py_ssize_t place, n_args = len(self.args)
        array = copy_point(point, self)
        try:
            if n_args < STACK_VALUES:
                arguments[0] = <PyObject *>array
                for place in range(n_args):
                    arguments[place + 1] = <PyObject *>self.args[place]
                result = PyObject_Vectorcall(self.function, arguments, n_args + 1, NULL)
            else:
                result = self.function(array, *self.args)
        except Exception as error:
            if not strict and isinstance(error, (ArithmeticError, ValueError)):
                return -INFINITY
            blame(error, copy_point(point, self))
            raise
        cdef double value = result if isinstance(result, float) else self.convert(result)
        if value < INFINITY:
            return value
        if strict:
            self.refuse(copy_point(point, self), value)
        return -INFINITY


cdef class VectorizedDensity(Density):
    """``function(points, *args)``, from an array of shape (n, n_dims) to n values."""

    cdef object function
    cdef tuple args

    def __init__(self, function, Py_ssize_t n_dims, args=()):
        self.function, self.n_dims, self.args = function, n_dims, tuple(args)
        self.vectorized = True

    cdef int evaluate(
        self, const double *points, Py_ssize_t n_points, double *values, bint strict
    ) except -1 nogil:
        with gil:
            return self.call(points, n_points, values, strict)

    cdef int call(
        self, const double *points, Py_ssize_t n_points, double *values, bint strict
    ) except -1:
        cdef Py_ssize_t row
        try:
            result = self.function(copy_points(points, n_points, self), *self.args)
        except Exception as error:
            if strict or not isinstance(error, (ArithmeticError, ValueError)):
                blame(error, copy_points(points, n_points, self))
                raise
            if n_points == 1:
                result = NAN
            else:  # one row's failure must not change the value of another
                for row in range(n_points):
                    self.call(points + row * self.n_dims, 1, values + row, False)
                return 0
        if not (cnp.PyArray_CheckExact(result) and cnp.PyArray_TYPE(result) == cnp.NPY_DOUBLE):
            result = real_array(RESULT, result)
        cdef cnp.ndarray array = cnp.PyArray_FROMANY(
            result, cnp.NPY_DOUBLE, 0, 0, cnp.NPY_ARRAY_IN_ARRAY
        )
        if cnp.PyArray_SIZE(array) != n_points:
            raise ValueError(
                f"With vectorize=True the log density must return one value per row; it returned "
                f"shape {np.shape(array)} for points of shape {(n_points, self.n_dims)}."
            )
        for row in range(n_points):
            values[row] = (<double *>array.data)[row]
            if not values[row] < INFINITY:
                if strict:
                    self.refuse(copy_point(points + row * self.n_dims, self), values[row])
                values[row] = -INFINITY
        return 0


cdef class CompiledDensity(Density):
    """A ``scipy.LowLevelCallable`` of ``double (int, double *, void *)``."""

    cdef object owner
    cdef Function function
    cdef void *user_data

    def __init__(self, low_level_callable, Py_ssize_t n_dims):
        Density.__init__(self, n_dims)
        self.owner = low_level_callable
        capsule = tuple.__getitem__(low_level_callable, 0)
        self.function = <Function>PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))
        self.user_data = PyCapsule_GetContext(capsule)

    cdef double log_density(self, const double *point) noexcept nogil:
        # The function may write to its argument, so it gets a copy.
        cdef double on_stack[STACK_VALUES]
        cdef double *copy = on_stack
        if self.n_dims > STACK_VALUES:
            copy = <double *>malloc(self.n_dims * sizeof(double))
            if copy == NULL:
                return NAN
        memcpy(copy, point, self.n_dims * sizeof(double))
        cdef int *state = &foreign_call
        state[0] = INSIDE
        cdef double value = self.function(<int>self.n_dims, copy, self.user_data)
        if state[0] == RAISED:
            value = NAN
        state[0] = OUTSIDE
        if copy != on_stack:
            free(copy)
        return value

    def refuse(self, point, double value):
        cdef const double[::1] again = point
        unraisable.error = None
        self.log_density(&again[0])
        if unraisable.error is not None:
            raise blame(unraisable.error, point)
        Density.refuse(self, point, value)


class UnraisableHook:
    """Catches what a foreign density cannot raise.

    A ``numba.cfunc``, a ctypes callback or a ``noexcept`` Cython function reports its exception
    to ``sys.unraisablehook`` and returns a number that looks valid.
    """

    def __init__(self, previous):
        self.previous = previous

    def __call__(self, report):
        global foreign_call
        if foreign_call == OUTSIDE:
            self.previous(report)
        else:
            foreign_call, unraisable.error = RAISED, report.exc_value


cdef class Sum(Density):
    """The sum of two log densities. The second is not called where the first is -inf."""

    cdef readonly Density first, second

    def __init__(self, Density first not None, Density second not None):
        if first.n_dims != second.n_dims:
            raise ValueError(f"The terms have {first.n_dims} and {second.n_dims} parameters.")
        self.first, self.second, self.n_dims = first, second, first.n_dims
        self.compiled = first.compiled and second.compiled
        self.vectorized = first.vectorized or second.vectorized

    cdef int evaluate(
        self, const double *points, Py_ssize_t n_points, double *values, bint strict
    ) except -1 nogil:
        self.first.evaluate(points, n_points, values, strict)
        return self.second.add_to(points, n_points, values, strict)

    def suits_threads(self, points):
        inside = np.asarray(points)[self.first(points, False) > -INFINITY]
        return self.first.suits_threads(points) and self.second.suits_threads(inside)
