"""The small half of a blocked sweep: the atoms among which the rows then choose independently.

The random measure has infinitely many atoms. Two auxiliary variables make the choice finite and
cheap, and leave the posterior invariant:

Guests. Imaginary rows, a Poisson number with mean GUESTS_PER_ROW n, pick atoms by weight. Rows on
a picked atom choose among the picked ones, and the other rows stay. The pick does not depend on
the labels, so this is a Gibbs step; and it needs at most one stick per guest, however heavy the
tail of the weights.

Slices. An atom of weight w has the visibility v = 1 if w >= small, else min(w / small,
most_visible). A row draws u ~ U(0, v of its atom), and chooses among the atoms with v >= u by the
weights w / v. Large atoms get plain Gibbs, and few rows score the small ones.
"""

from libc.math cimport INFINITY, exp, expm1, log
from libc.string cimport memset

from fastbayes.core._random cimport uniform

cdef double GUESTS_PER_ROW = 8.0


cdef class Atoms:
    """Atoms are listed by falling visibility. `visibility` itself is by slot, and 0 where rows
    must stay."""

    def __init__(self, Components components):
        self.components, self.most_visible = components, 1.0
        self._slots, self._records, self._log_weights = Buffer(), Buffer(), Buffer()
        self._visibility, self._predictives = Buffer(), Buffer()

    cdef int draw(self, WeightPrior prior, Stream *stream) except -1 nogil:
        """The occupied components' weights and parameters are already drawn."""
        cdef double n_guests = GUESTS_PER_ROW * prior.n_rows
        cdef int at, slot, count = prior.open_atoms(n_guests, self._slots, stream)
        self._reserve()
        for at in range(count):
            slot = self.slots[at]
            self.components.kernel.draw(
                self.components.stats(slot), self.components.parameters(slot), stream
            )
        for slot in range(self.components.span):
            if self.components.count(slot) > 0 and uniform(stream) < -expm1(
                -n_guests * exp(self.components.log_weights[slot])
            ):
                self.slots[count] = slot
                count += 1
        return self.arrange(count)

    cdef int arrange(self, int count) except -1 nogil:
        """Complete the table for the first `count` of `slots`."""
        cdef int at, slot, position
        cdef double weight
        self.count, self.n_large, self.predictive = count, 0, False
        memset(self.visibility, 0, self.components.span * sizeof(double))
        for at in range(count):
            slot = self.slots[at]
            weight = exp(self.components.log_weights[slot])
            self.visibility[slot] = (
                1.0 if weight >= self.small else min(weight / self.small, self.most_visible)
            )
            self.n_large += self.visibility[slot] == 1.0
            position = at
            while position > 0 and (
                self.visibility[self.slots[position - 1]] < self.visibility[slot]
            ):
                self.slots[position] = self.slots[position - 1]
                position -= 1
            self.slots[position] = slot
        for at in range(count):
            slot = self.slots[at]
            self.records[at] = self.components.parameters(slot)
            self.log_weights[at] = self.components.log_weights[slot] - log(self.visibility[slot])
        self.sliced = self.n_large < count
        for slot in range(self.components.span):
            self.sliced |= self.components.count(slot) > 0 and self.visibility[slot] == 0
        return 0

    cdef int predict(self, double log_new, double discount) except -1 nogil:
        """For warm-up: the components' predictives, and one new component for the misfits."""
        cdef int slot, new = self.components.free_slot(0)
        cdef Py_ssize_t size = self.components.kernel.predictive_size
        cdef double count
        self._reserve()
        self._predictives.reserve(self.components.span * size)
        self.count, self.predictive, self.sliced = 0, True, False
        for slot in range(self.components.span):
            count = self.components.count(slot)
            if count > 0 or (slot == new and log_new > -INFINITY):
                self.components.kernel.predict(
                    self.components.stats(slot), NULL, self._predictives.data + slot * size
                )
                self.slots[self.count] = slot
                self.records[self.count] = self._predictives.data + slot * size
                self.log_weights[self.count] = log(count - discount) if count > 0 else log_new
                self.count += 1
        self.n_large = self.count
        return 0

    cdef int _reserve(self) except -1 nogil:
        self._slots.reserve(self.components.span)
        self._records.reserve(self.components.span)
        self._log_weights.reserve(self.components.span)
        self._visibility.reserve(self.components.span)
        self.slots, self.records = self._slots.integers(), self._records.records()
        self.log_weights, self.visibility = self._log_weights.data, self._visibility.data
        return 0
