"""Tallies over the anchor steps of many draws, whose ``labels`` are (draw, anchor)."""

from libc.stdint cimport int32_t, uint8_t

import numpy as np


def overlaps(const uint8_t[:, :] labels, const int32_t[::1] names, int n_names, int n_states):
    """Return how many anchors of each name are in each state: (draw, name, state)."""
    cdef int32_t[:, :, ::1] counts = np.zeros((labels.shape[0], n_names, n_states), np.int32)
    cdef Py_ssize_t draw, anchor, first
    # Neighbours mostly share a cell, and each addition would wait for the one before.
    for first in range(0, labels.shape[0], 8):
        for anchor in range(labels.shape[1]):
            for draw in range(first, min(first + 8, labels.shape[0])):
                counts[draw, names[anchor], labels[draw, anchor]] += 1
    return np.asarray(counts)


def visits(const uint8_t[:, :] labels, const int32_t[:, ::1] columns, int n_columns):
    """Return in how many draws each anchor's state counts as each column: (anchor, column)."""
    cdef int32_t[:, ::1] counts = np.zeros((labels.shape[1], n_columns), np.int32)
    cdef Py_ssize_t draw, anchor
    for draw in range(labels.shape[0]):
        for anchor in range(labels.shape[1]):
            counts[anchor, columns[draw, labels[draw, anchor]]] += 1
    return np.asarray(counts)
