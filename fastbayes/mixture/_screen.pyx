"""Screened sweeps: the Gibbs step of the dense sweep, at a cost that follows the rows in doubt.

At large n the parameters barely move, and most rows all but surely go to one component, their
home. While the large atoms stay within a tolerance of a reference point, a row's chance of going
to any other is at most level / 256. Each sweep visits the row with that probability, and sends it
away with its true chance divided by the bound. An unvisited row goes home, where cached statistics
already count it. Rows that see a small atom, or sit on one, get a full visit.

Both sweeps have the same law, so the choice between them may depend on anything.
"""

from libc.math cimport INFINITY, fabs, log1p, sqrt
from libc.string cimport memcpy, memset

import numpy as np

from fastbayes.core._choice cimport ChoiceKernels, Scale, choice_kernels
from fastbayes.core._random cimport exponential, seed, subkey, uniform
from fastbayes.core._tile cimport TILE
from fastbayes.mixture._labelling cimport weigh


cdef extern from "screen.h" nogil:
    enum:
        STRETCH "FB_STRETCH"

    int select_rows "fb_select_rows"(
        const uint8_t *levels, const uint16_t *homes, const int32_t *labels, int count,
        Stream *stream, uint8_t *drawn, int32_t *selected,
    )

cdef enum:
    ALWAYS = 255  # the level of a row that has no home
    HIGHEST_LEVEL = 200
    MOST_SLOTS = 65535
    N_TRIAL_DRAWS = 6
    CENTRED_ROWS = 100  # with fewer, the prior keeps the centre from the rows' own estimate
    N_TRIAL_TILES = 64
    SHORT_LIFE = 48  # sweeps; a build costs about as much as a dense one
    FIRST_PAUSE = 16
    LONGEST_PAUSE = 1024

# Visits are scattered, so past this share of the rows a dense sweep is faster.
cdef double LARGEST_SHARE = 0.45
cdef double MARGIN = 1.4
cdef double JUMP = 1.5  # times the tolerance
# One atom with a wide tolerance might be near any row, and would have them all visited.
cdef double WIDEST_SLOPE = 0.4

cdef const ChoiceKernels *choice = choice_kernels()


cdef void _build_task(void *screen, int block, int worker) noexcept nogil:
    (<Screen>screen)._build_block(block, (<Screen>screen).data.desks + worker)


cdef void _sweep_task(void *screen, int block, int worker) noexcept nogil:
    (<Screen>screen)._sweep_block(block, (<Screen>screen).data.desks + worker)


cdef class Screen:
    """`slack` is the tolerance in units of the largest drift among a few fresh draws. `share` is
    the estimated share of rows that a sweep visits."""

    def __init__(self, Labelling data, Atoms atoms, bint forced):
        self.data, self.atoms, self.forced = data, atoms, forced
        self.components, self.kernel = data.components, data.kernel
        self.slack, self.share, self.next_pause = 1.5, 1.0, FIRST_PAUSE
        self._anchors, self._reference, self._listed = Buffer(), Buffer(), Buffer()
        self._zeros, self._places, self._cache = Buffer(), Buffer(), Buffer()
        self._departed, self._slacks = Buffer(), Buffer()
        self._trial = Buffer(self.kernel.parameters_size + self.kernel.stats_size)
        self._levels, self._homes = Buffer(), Buffer()

    @property
    def pays(self):
        return self.forced or self.share <= LARGEST_SHARE

    def state(self):
        numbers = [self.share, self.n_anchors, self.span, self.age, self.pause, self.next_pause]
        slacks = [self._slacks.data[slot] for slot in range(self._slacks.size)]
        return [*numbers, *slacks], [array.copy() for array in self._arrays()]

    def restore(self, numbers, arrays):
        self.share, n_anchors, self.span, self.age, self.pause, self.next_pause = numbers[:6]
        self._slacks.reserve(len(numbers))
        for slot, slack in enumerate(numbers[6:]):
            self._slacks.data[slot] = slack
        self._reserve_anchors(n_anchors)
        self._reserve_rows()
        for own, given in zip(self._arrays(), arrays):
            own[:] = given

    def _arrays(self):
        if self.n_anchors == 0:
            return []
        cdef Py_ssize_t n = self.data.rows.count, count = self.n_anchors
        return [
            np.asarray(<uint8_t[:count * sizeof(Anchor)]><uint8_t *>self.anchors),
            np.asarray(<double[:count * self.kernel.parameters_size]>self._reference.data),
            np.asarray(<double[:self.span * self.kernel.stats_size]>self._cache.data),
            np.asarray(<uint8_t[:n]>self.levels),
            np.asarray(<uint16_t[:n]>self.homes),
        ]

    cdef int _reserve_anchors(self, int count) except -1 nogil:
        cdef Py_ssize_t at, size = self.kernel.parameters_size
        self._anchors.reserve(count * sizeof(Anchor) // sizeof(double))
        self._reference.reserve(count * size)
        self._listed.reserve(count)
        self._zeros.reserve(count)
        self.anchors, self.n_anchors = <Anchor *>self._anchors.data, count
        for at in range(count):
            self._listed.records()[at] = self._reference.data + at * size
        return 0

    cdef int _reserve_rows(self) except -1 nogil:
        self._cache.reserve(<Py_ssize_t>self.span * self.kernel.stats_size)
        self._levels.reserve(self.data.rows.count // 8 + 1)
        self._homes.reserve(self.data.rows.count // 4 + 1)
        self.levels, self.homes = <uint8_t *>self._levels.data, <uint16_t *>self._homes.data
        return 0

    cdef int assign(self, uint64_t key, Stream *stream) except -1 nogil:
        """Draw the labels and return True, unless a dense sweep would be faster."""
        cdef int slot, span = self.components.span
        cdef Py_ssize_t size = self.kernel.stats_size
        if self.pause > 0 or span > MOST_SLOTS or self.atoms.n_large == 0:
            self.pause = max(self.pause - 1, 0)
            return False
        self.data.reserve_scores(self.atoms.count + self.atoms.n_large + 1)
        self._places.reserve(span)
        for slot in range(self.atoms.count):
            self._places.integers()[self.atoms.slots[slot]] = slot
        if not self._holds():
            self._choose_reference(stream)
            self.share = self._estimate_share()
            if self.share > LARGEST_SHARE and not self.forced:
                self.n_anchors, self.pause = 0, self.next_pause
                self.next_pause = min(2 * self.next_pause, LONGEST_PAUSE)
                memset(self._slacks.data, 0, self._slacks.size * sizeof(double))
                return False
            self._build()
        self.key = key
        self.data.run(_sweep_task, <void *>self, 2 * span)
        if self.violated:
            raise AssertionError("A row's chance of leaving home exceeded its bound.")
        self._departed.reserve(span * size)
        memset(self._departed.data, 0, span * size * sizeof(double))
        memset(self.components.stats(0), 0, span * size * sizeof(double))
        memcpy(self.components.stats(0), self._cache.data, self.span * size * sizeof(double))
        self.data.reduce(span, span, self._departed.data)
        for slot in range(span):
            if self._departed.data[slot * size] == self.components.count(slot):
                self.components.clear(slot)
            elif self._departed.data[slot * size] > 0:
                self.kernel.temper(self._departed.data + slot * size, -1.0)
                self.kernel.merge(self.components.stats(slot), self._departed.data + slot * size)
        self.data.reduce(0, span, self.components.stats(0))
        self.components.trim()
        self.age += 1
        self.n_sweeps += 1
        return True

    # The reference point

    cdef bint _holds(self) noexcept nogil:
        """An atom that nears its tolerance soon after a build gets more slack next time, unless it
        jumped, as a split makes it do. No slack would have held that."""
        cdef int at
        cdef Anchor *anchor
        cdef Drift drift, most
        cdef double *slacks = self._slacks.data
        cdef double used
        cdef bint holds = True
        if self.n_anchors != self.atoms.n_large or self.span > self.components.span:
            return False
        for at in range(self.n_anchors):
            anchor = self.anchors + at
            if self.atoms.visibility[anchor.slot] < 1.0:
                return False
            drift = self.kernel.drift(
                self._listed.records()[at], self.components.parameters(anchor.slot)
            )
            drift.offset += fabs(self.components.log_weights[anchor.slot] - anchor.log_weight)
            most = anchor.tolerance
            holds &= drift.slope <= most.slope and drift.offset <= most.offset
            if self.age < SHORT_LIFE and self.slack >= 1.0:
                used = max(drift.slope / most.slope, drift.offset / most.offset)
                if used < JUMP:
                    slacks[anchor.slot] = max(slacks[anchor.slot], MARGIN * used * anchor.slack)
        return holds

    cdef int _choose_reference(self, Stream *stream) except -1 nogil:
        """The reference is the centre of each atom's conditional posterior, and the tolerance is
        measured on a few fresh draws."""
        cdef int at, slot, count = self.atoms.n_large
        cdef Py_ssize_t size = self.kernel.parameters_size
        cdef double *reference
        cdef double *trial = self._trial.data
        cdef size_t stats_bytes = self.kernel.stats_size * sizeof(double)
        cdef double *sharpened = trial + size
        cdef double factor
        cdef Anchor *anchor
        cdef Drift drift, most
        self._reserve_anchors(count)
        self._slacks.reserve(self.components.span)
        self.span = 0
        for at in range(count):
            slot, reference = self.atoms.slots[at], self._reference.data + at * size
            memcpy(reference, self.components.parameters(slot), size * sizeof(double))
            memcpy(trial, reference, size * sizeof(double))
            if self.components.count(slot) >= CENTRED_ROWS:
                memcpy(sharpened, self.components.stats(slot), stats_bytes)
                self.kernel.temper(sharpened, 100.0)
                self.kernel.draw(sharpened, reference, stream)
            most = Drift(0.0, 0.0)
            for _ in range(N_TRIAL_DRAWS):
                self.kernel.draw(self.components.stats(slot), trial, stream)
                drift = self.kernel.drift(reference, trial)
                most = Drift(max(most.slope, drift.slope), max(most.offset, drift.offset))
            most.offset += 4.0 / sqrt(self.components.count(slot) + 1.0)
            factor = max(self.slack, min(self._slacks.data[slot], WIDEST_SLOPE / most.slope))
            drift = self.kernel.drift(reference, self.components.parameters(slot))
            most.slope = max(factor * most.slope, drift.slope)
            most.offset = max(factor * most.offset, drift.offset)
            anchor = self.anchors + at
            anchor.slot, anchor.log_weight = slot, self.components.log_weights[slot]
            anchor.peak, anchor.slack, anchor.tolerance = self.kernel.peak(reference), factor, most
            self.span = max(self.span, slot + 1)
        return 0

    cdef void _bound_tile(
        self, Desk *desk, Py_ssize_t first, uint8_t *levels, int32_t *homes
    ) noexcept nogil:
        """Each row's level and home, from its home's lowest score and the others' highest."""
        cdef int at, row, count = self.n_anchors
        cdef double *scores = desk.scores
        cdef double *highest = scores + count * TILE
        cdef double keep, lift, chance
        cdef Anchor *anchor
        cdef Scale scale
        self.kernel.score(desk.tile, self._listed.records(), count, scores)
        for at in range(count):
            anchor = self.anchors + at
            keep = 1.0 - anchor.tolerance.slope
            lift = anchor.tolerance.slope * anchor.peak + anchor.tolerance.offset
            lift += anchor.log_weight
            for row in range(at * TILE, (at + 1) * TILE):
                highest[row] = keep * scores[row] + lift
        choice.best(highest, self._zeros.data, count, homes)
        for row in range(desk.tile.count):
            at = homes[row] * TILE + row
            highest[at] = 2.0 * (scores[at] + self.anchors[homes[row]].log_weight) - highest[at]
        choice.exponentiate(highest, self._zeros.data, count, highest, &scale)
        for row in range(desk.tile.count):
            chance = 256.0 * (1.0 - highest[homes[row] * TILE + row] / scale.total[row]) + 1e-6
            # A row on a small atom may be extreme, and would swamp the cached statistics.
            if chance < HIGHEST_LEVEL and self.atoms.visibility[self.data.labels[first + row]] == 1:
                levels[row], homes[row] = <int>chance + 1, self.anchors[homes[row]].slot
            else:
                levels[row], homes[row] = ALWAYS, MOST_SLOTS

    cdef double _estimate_share(self) noexcept nogil:
        cdef Py_ssize_t first, n = self.data.rows.count, n_seen = 0
        cdef uint8_t levels[TILE]
        cdef int32_t homes[TILE]
        cdef double total = 0.0
        cdef int part, row
        for part in range(min(<Py_ssize_t>N_TRIAL_TILES, n // TILE + 1)):
            first = n * part // min(<Py_ssize_t>N_TRIAL_TILES, n // TILE + 1)
            self.data.rows.load(self.data.desks.tile, first, n)
            self._bound_tile(self.data.desks, first, levels, homes)
            for row in range(self.data.desks.tile.count):
                total += levels[row]
                n_seen += 1
        return total / (256.0 * n_seen)

    cdef int _build(self) except -1 nogil:
        self._reserve_rows()
        self.data.run(_build_task, <void *>self, self.span + 1)
        memset(self._cache.data, 0, self.span * sizeof(double) * self.kernel.stats_size)
        self.data.reduce(0, self.span, self._cache.data)
        self.age = 0
        self.n_builds += 1
        return 0

    cdef void _build_block(self, int block, Desk *desk) noexcept nogil:
        cdef Py_ssize_t first = self.data.block_start(block)
        cdef Py_ssize_t stop = self.data.block_start(block + 1)
        cdef double *table = self.data.table(block)
        cdef int32_t homes[TILE]
        cdef int row
        while first < stop and not self.data.control.is_cancelled():
            self.data.rows.load(desk.tile, first, stop)
            self._bound_tile(desk, first, self.levels + first, homes)
            for row in range(desk.tile.count):
                self.homes[first + row] = homes[row]
                homes[row] = min(homes[row], self.span)  # the last line takes the homeless
            self.kernel.accumulate(desk.tile, homes, table)
            first += TILE

    # The sweep

    cdef void _sweep_block(self, int block, Desk *desk) noexcept nogil:
        cdef Py_ssize_t first = self.data.block_start(block)
        cdef Py_ssize_t stop = self.data.block_start(block + 1)
        cdef double *table = self.data.table(block)
        cdef int32_t *labels = self.data.labels
        cdef const double *visibility = self.atoms.visibility
        cdef uint8_t drawn[STRETCH]
        cdef int32_t selected[STRETCH + 1]
        cdef int32_t rows[STRETCH + 2 * TILE]
        cdef double slices[STRETCH + 2 * TILE]
        cdef double chances[STRETCH + 2 * TILE]
        cdef Queue queue
        queue.count, queue.rows, queue.slices, queue.chances = 0, &rows[0], &slices[0], &chances[0]
        cdef Py_ssize_t row, end
        cdef int at, n_selected
        cdef double own, chance, cut
        cdef bint sees_small
        cdef Stream stream
        seed(&stream, subkey(self.key, block))
        memset(slices, 0, sizeof(slices))
        # The rows whose slice falls below the highest small atom are a geometric gap apart.
        cdef double highest = 0.0, next_seer = INFINITY, rate = 0.0
        if self.atoms.count > self.atoms.n_large:
            highest = visibility[self.atoms.slots[self.atoms.n_large]]
            rate = -log1p(-highest)
            next_seer = first + exponential(&stream) / rate
        while first < stop and not self.data.control.is_cancelled():
            end = min(first + STRETCH, stop)
            n_selected = select_rows(
                self.levels + first, self.homes + first, labels + first, end - first, &stream,
                drawn, selected,
            )
            selected[n_selected], at = end - first, 0
            while True:
                row = first + selected[at]
                sees_small = next_seer < min(row + 1, end)
                if sees_small:
                    row = <Py_ssize_t>next_seer
                    next_seer = row + 1 + exponential(&stream) / rate
                elif row == end:
                    break
                at += row == first + selected[at]
                own, chance, cut = visibility[labels[row]], 1.0, 1.0
                if own < 1.0:
                    cut = own * uniform(&stream) if own > 0 else 1.0
                elif sees_small:
                    cut = highest * uniform(&stream)
                elif self.levels[row] != ALWAYS:
                    if drawn[row - first] >= self.levels[row]:
                        labels[row] = self.homes[row]
                        continue
                    chance = self.levels[row] / 256.0
                rows[queue.count], slices[queue.count], chances[queue.count] = row, cut, chance
                queue.count += 1
            first = end
            if queue.count >= 2 * TILE or first == stop:
                self._serve(&queue, desk, table, &stream)

    cdef void _serve(self, Queue *queue, Desk *desk, double *table, Stream *stream) noexcept nogil:
        """Visit the queued rows. The table has `span` lines of arrivals, then as many of departures
        from home."""
        cdef int32_t *labels = self.data.labels
        cdef int32_t picks[TILE]
        cdef int done = 0, at, row, count, home, label, span = self.components.span
        cdef double *own
        cdef double chance
        cdef Scale scale
        while done < queue.count:
            self.data.rows.gather(desk.tile, queue.rows + done, queue.count - done)
            count = weigh(self.atoms, desk, queue.slices + done, &scale)
            # With home taken out, a threshold scaled by the bound either meets an atom or none.
            for at in range(desk.tile.count):
                home, chance = self.homes[queue.rows[done + at]], queue.chances[done + at]
                if chance < 1.0:
                    own = desk.scores + self._places.integers()[home] * TILE + at
                    if own[0] < (1.0 - chance) * scale.total[at]:
                        self.violated = True
                    own[0] = 0.0
                scale.total[at] *= chance * uniform(stream)
            choice.pick(desk.scores, count + 1, scale.total, picks)
            for at in range(desk.tile.count):
                row = queue.rows[done + at]
                home, label = self.homes[row], labels[row]
                if self.atoms.visibility[label] > 0:
                    label = home if picks[at] == count else self.atoms.slots[picks[at]]
                labels[row] = label
                if label != home:
                    self.kernel.add_row(desk.tile, at, 1.0, table + label * self.kernel.stats_size)
                    if home != MOST_SLOTS:
                        self.kernel.add_row(
                            desk.tile, at, 1.0, table + (span + home) * self.kernel.stats_size
                        )
            done += TILE
        queue.count = 0
