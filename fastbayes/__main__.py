"""``python -m fastbayes`` is the ``fastbayes`` command."""

from .cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
