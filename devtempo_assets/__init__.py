"""The devtempo platform: tables, storage, Dagster assets and the command line."""
