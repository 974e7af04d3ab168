"""Fitted on the training rows: frozen objects that transform, and round-trip through JSON."""
