"""Fits the rates of compiled code (docs/compile.md)."""
