"""The one shape that most benchmarks here have."""


def measured(prepare, *params, param_names, seconds=120):
    """A base class that times, and takes the peak memory of, the work that `prepare` returns."""

    class Measured:
        number, repeat, rounds, warmup_time, timeout = 1, (2, 10, 3.0), 1, 0, seconds

        def setup(self, *values):
            self.work = prepare(*values)

        def time_work(self, *_):
            self.work()

        def peakmem_work(self, *_):
            self.work()

    Measured.params, Measured.param_names = list(params), param_names
    return Measured
