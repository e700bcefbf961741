"""The science of devtempo, as a plain library: no Dagster, MLflow or DuckDB."""
