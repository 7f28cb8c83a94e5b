telemetry:
  enabled: false

nux:
  enabled: false

# Steps take turns anyway; the second place lets files be ingested during a training.
concurrency:
  runs:
    max_concurrent_runs: 2

retention:
  sensor:
    purge_after_days:
      skipped: 2
