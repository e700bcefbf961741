"""A detector that learns from boxes, for embryos that are not round."""
