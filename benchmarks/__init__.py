"""Accuracy and speed, measured through the command line."""
