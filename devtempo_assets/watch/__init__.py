"""Watched folders: notice runs as they arrive, and take them in once they are whole."""
