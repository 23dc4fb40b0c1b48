from bench.workloads.mixture_evidence import fitted


class Evidence:
    params = ("nine_points", "mix_2000_2_5", "mix_2000_8_20")
    param_names = ("problem",)
    timeout = 300

    def setup(self, problem):
        self.model = fitted(problem)

    def time_log_evidence(self, problem):
        self.model.log_evidence()

    def track_error(self, problem):
        return self.model.log_evidence().error
