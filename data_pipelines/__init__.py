"""Corpora, mixing, radio-signal synthesis and input pipelines."""
