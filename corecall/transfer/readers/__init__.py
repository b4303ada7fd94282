"""Readers turn files into entries. They detect the format, stream, and never touch a store."""
