"""Models and draws in files."""
