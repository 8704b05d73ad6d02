"""The FNO paper's experiments: its tables and figures, its search, and the speed of its layer."""
