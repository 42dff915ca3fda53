"""Conversion between long tables and matrices."""
