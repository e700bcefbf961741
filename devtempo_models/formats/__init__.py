"""Microscope files, read lazily into one Recording type."""
