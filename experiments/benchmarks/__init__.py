"""Speed and memory measurements.

`run` and `sections` direct the work and never import JAX. The functions of `inputs`, `inference`, `peers`,
`training` and `gpu` each run in a process of their own, so that every figure starts cold.
"""
