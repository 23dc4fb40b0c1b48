class Screen:
    slack: float
    n_builds: int
    n_sweeps: int
    share: float
