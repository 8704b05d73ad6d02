"""FracFusion (Jin et al., AAAI 2026) as pure Flax modules."""
