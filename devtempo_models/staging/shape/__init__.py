"""The `shape` method: descriptors of point clouds, aligned to their mean course in the reference."""
