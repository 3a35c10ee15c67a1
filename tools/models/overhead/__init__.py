"""Fits what a GPU holds besides tensors (docs/memory.md)."""
