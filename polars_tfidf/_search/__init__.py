"""Ranked search over an in-memory index."""
