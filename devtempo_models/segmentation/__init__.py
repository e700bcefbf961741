"""Find, track and crop the embryos of one field."""
