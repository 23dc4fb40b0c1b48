"""From what users pass to tiles of scaled rows: validation, scaling and the block source."""
