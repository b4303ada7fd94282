"""`Memory` and the handles that it gives out."""
