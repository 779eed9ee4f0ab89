"""Time the other functions and commands at two sizes: `python -m benchmarks.scaling`."""
