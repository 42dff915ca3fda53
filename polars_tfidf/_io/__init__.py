"""Reading and writing files: paths, URLs, atomic writes and the Parquet container."""
