"""Lists the bursts, tones and chirps in a cleaned radio signal."""
