"""Synthetic radio signals and noise: the FracFusion paper's three datasets, and the mix behind `em`."""
