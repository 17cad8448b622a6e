"""Training data: importing archives of SGF files into Parquet, and reading positions in batches."""
