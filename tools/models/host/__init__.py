"""Fits what an op costs the host (docs/host.md)."""
