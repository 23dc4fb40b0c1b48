class Atoms:
    small: float
    most_visible: float
