storage:
  postgres:
    postgres_db:
      scheme: postgresql+psycopg2
      hostname:
        env: POSTGRES_HOST
      port:
        env: POSTGRES_PORT
      db_name: iact
      username: iact
      password:
        env: POSTGRES_PASSWORD
      # Dagster stores times without a zone, and reads them as UTC.
      params:
        options: -c timezone=UTC

telemetry:
  enabled: false

nux:
  enabled: false

# Nothing here uses these two, and each would keep asking the database for work.
auto_materialize:
  enabled: false
  use_sensors: false

freshness:
  enabled: false

concurrency:
  runs:
    # Each kind of run has a limit of its own, so that none can keep files from being ingested.
    max_concurrent_runs: -1
    tag_concurrency_limits:
      - key: iact/takes_turns
        limit: 1
      - key: iact/shows_problem
        limit: 1
      - key: dagster/backfill
        limit: 1
      - key: dagster/from_ui
        limit: 2

run_coordinator:
  module: dagster.core.run_coordinator
  class: QueuedRunCoordinator
  config:
    dequeue_interval_seconds: 2

retention:
  sensor:
    purge_after_days: 2
  schedule:
    purge_after_days: 90
