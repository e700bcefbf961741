"""EmbryoTempoFormer (Deng et al. 2026): the age of a clip's first frame, from all of its frames."""
