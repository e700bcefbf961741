"""Methods that tell how old an embryo looks, behind one interface."""
