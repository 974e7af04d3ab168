"""Scores, how far they can be trusted, and the baselines to beat."""
