"""Training, evaluation, export and benchmarks."""
