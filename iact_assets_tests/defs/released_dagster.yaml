instance_class:
  module: iact_assets.defs.event_log
  class: Instance

telemetry:
  enabled: false

nux:
  enabled: false

# Steps take turns anyway; the second place lets files be ingested during a training.
concurrency:
  runs:
    max_concurrent_runs: 2
    tag_concurrency_limits:
      - key: iact/takes_turns
        limit: 1

run_coordinator:
  module: dagster.core.run_coordinator
  class: QueuedRunCoordinator
  config:
    dequeue_interval_seconds: 2

retention:
  sensor:
    purge_after_days:
      skipped: 2
