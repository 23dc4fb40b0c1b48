"""Run fastbayes and its peers side by side, and print the ratios.

    python -m bench.compare [TOPIC[:CASE] ...]

A topic is a module of bench/peers. Its CASES maps a name to a function that yields rows.
"""

import argparse
import importlib
import pkgutil

from . import peers
from .measure import MissingPeer


def main():
    topics = [module.name for module in pkgutil.iter_modules(peers.__path__)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=topics, help=f"topics: {', '.join(topics)}")
    for request in parser.parse_args().cases:
        topic, _, only = request.partition(":")
        if topic not in topics:
            parser.error(f"no topic {topic!r}; choose from {topics}")
        cases = importlib.import_module(f"{peers.__name__}.{topic}").CASES
        if only and only not in cases:
            parser.error(f"no case {only!r} in {topic}; choose from {list(cases)}")
        for name in [only] if only else cases:
            print(f"\n{topic}:{name}", flush=True)
            try:
                for row in cases[name]():
                    print(f"  {row}", flush=True)
            except (MissingPeer, ModuleNotFoundError) as missing:
                print(f"  skipped: {missing}")


if __name__ == "__main__":
    main()
