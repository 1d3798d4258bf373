"""Measures Hayrick beside its peers. docs/benchmarks.md gives the method."""
