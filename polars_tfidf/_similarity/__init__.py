"""Nearest neighbors, fuzzy joins and deduplication, built on sparse top-k dot products."""
