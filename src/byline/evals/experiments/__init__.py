"""Comparing models on real work: reports on experiments, and replays. See docs/experiments.md."""
