"""Term rankings: top terms, keywords and distinctive terms."""
