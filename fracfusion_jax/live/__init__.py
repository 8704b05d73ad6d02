"""`speech_live`: FracFusion made causal."""
