"""Holds described models against published runs of large transformers."""
