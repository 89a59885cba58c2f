"""Benchmarks and reproductions of the papers. Not part of the installed package."""
