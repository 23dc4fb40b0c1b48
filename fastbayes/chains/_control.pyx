"""The flags through which the run loop and one chain's thread talk, without the GIL."""


cdef class Control:
    """A cancelled chain returns at once, and its state is void. A hurried one ends its warm-up
    as soon as it can draw. Work is reported in units of one kept draw, for the progress bar.
    """

    def cancel(self):
        self._cancelled = True

    def hurry(self):
        self._hurried = True

    def add_work(self, double work):
        self.report(work)

    @property
    def cancelled(self):
        return self.is_cancelled()

    @property
    def hurried(self):
        return self.is_hurried()

    @property
    def work(self):
        return self._work
