"""File formats. Each module streams one family of them, as `signal_core.recording` lays down."""
