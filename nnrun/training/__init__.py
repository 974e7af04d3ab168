"""From a config to a complete run. `train.py` tells the story, and the rest are its steps."""
