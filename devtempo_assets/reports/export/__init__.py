"""What a manuscript needs of a study, as files."""
