"""Compares the fusion pass with Inductor (docs/compile.md)."""
