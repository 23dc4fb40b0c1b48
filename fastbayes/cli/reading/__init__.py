"""From a data file to a table: delimited text, Parquet or .npy."""
