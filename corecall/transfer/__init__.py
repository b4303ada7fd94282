"""Bring history in from files, and write it out again."""
