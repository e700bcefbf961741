# devtempo copies this into each home (dagster/dagster.yaml), where it can be edited.
telemetry:
  enabled: false
nux:
  enabled: false

concurrency:
  runs:
    # Each run already uses every core.
    max_concurrent_runs: 2

run_monitoring:
  enabled: true
  # A run that hangs for two days frees its place in the queue.
  max_runtime_seconds: 172800

run_retries:
  enabled: true
  # A killed run is tried once more; a step that failed would only fail again.
  max_retries: 1
  retry_on_asset_or_op_failure: false

# Steps report through the event log, and capturing their output would garble progress bars.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
