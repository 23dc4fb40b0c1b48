from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
# For a longer search with fresh examples: pytest -m hardening --hypothesis-profile=wide
settings.register_profile("wide", deadline=None, max_examples=400, database=None, derandomize=False)
settings.load_profile("seeded")


@pytest.fixture
def shared_file():
    """The path of a real data set that is kept beside the checkout; skips where it is absent."""

    def find(name):
        path = Path(__file__).parents[2] / "shared" / "data" / name
        if not path.exists():
            pytest.skip(f"{name} is not in ../shared/data")
        return path

    return find
