"""Attaches memory to an agent that already works."""
