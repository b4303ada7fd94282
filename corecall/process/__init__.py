"""Forks and timed waits."""
