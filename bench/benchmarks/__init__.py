"""The asv suite, one module per topic."""

import sys
from pathlib import Path

# For bench.workloads. It goes last, so that the build under test shadows the checkout.
sys.path.append(str(Path(__file__).parents[2]))
