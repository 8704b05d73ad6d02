"""The one trainer. `loop.train(config, workdir)` runs it."""
