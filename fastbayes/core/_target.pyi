AVAILABLE: tuple[str, ...]
ACTIVE: str
