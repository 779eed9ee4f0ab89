"""Time certmdp beside its peers, and write docs/speed.md: `python -m benchmarks.speed`."""
