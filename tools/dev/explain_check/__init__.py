"""Holds `wavecast explain` against HolisticTraceAnalysis."""
