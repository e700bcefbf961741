"""Looking after a home."""
