# The containers' settings. docs/facility.md and docs/cluster.md have the other keys.
watch:
  - folder: /data/raw
    name: default
cluster:
  broker: redis://:${REDIS_PASSWORD}@redis:6379/0
  dagster_database: postgresql://devtempo:${POSTGRES_PASSWORD}@postgres/dagster
  mlflow_database: postgresql://devtempo:${POSTGRES_PASSWORD}@postgres/mlflow
  runs: 4
  # With the profile `gpu`:
  # gpu_queue: true
