"""One module of side-by-side cases per topic."""
