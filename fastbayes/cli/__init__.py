"""The ``fastbayes`` command."""
