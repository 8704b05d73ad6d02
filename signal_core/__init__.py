"""What every model shares: recordings, framing and the STFT, losses and metrics."""
