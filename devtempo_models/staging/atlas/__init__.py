"""Frozen features, a fitted projection, and alignment to a mean trajectory."""
