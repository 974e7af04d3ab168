"""Speed, memory and accuracy beside the alternatives. `python -m benchmarks --help`."""
