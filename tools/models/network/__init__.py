"""Fits collectives between nodes (docs/scaling.md)."""
