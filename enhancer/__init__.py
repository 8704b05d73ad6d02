"""Clean recordings with a trained model."""
