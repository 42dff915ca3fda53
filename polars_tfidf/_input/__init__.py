"""Validation and parsing of input frames, keys, text columns and counts."""
