"""Point clouds: what describes one, and how another recording of it might differ."""
