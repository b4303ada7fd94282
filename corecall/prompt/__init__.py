"""Builds a prompt within a budget, and its receipt."""
