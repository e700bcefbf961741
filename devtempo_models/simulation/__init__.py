"""Simulated recordings with planted answers."""
