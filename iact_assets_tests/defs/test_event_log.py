import queue

import dagster as dg

from iact_assets.defs.event_log import EventLog
from iact_assets.defs.instance import open_instance
from iact_assets.store.layout import Layout


def test_dagsters_own_storage_reads_what_ours_wrote(home):
    home.drop("gammas.npz")
    home.iact("run", "--until", "features")
    (home.root / "dagster" / "dagster.yaml").write_text("telemetry: {enabled: false}\n")
    with open_instance(Layout.open(home.root)) as stock:
        assert not isinstance(stock.event_log_storage, EventLog)
        assert stock.get_materialized_partitions(dg.AssetKey("hillas_features")) == {home.value("FROM files")}
        assert stock.all_logs(stock.get_runs()[0].run_id)[-1].dagster_event.is_job_success


def test_a_watcher_hears_of_each_event_while_the_writer_keeps_the_file_open(home):
    heard = queue.SimpleQueue()
    run = dg.DagsterRun("job")
    with open_instance(Layout.open(home.root)) as writer, open_instance(Layout.open(home.root)) as watcher:
        assert isinstance(writer.event_log_storage, EventLog)
        writer.add_run(run)
        watcher.watch_event_logs(run.run_id, None, lambda event, _: heard.put(event.message))
        for message in ("first", "second"):
            writer.report_engine_event(message, run)
            assert heard.get(timeout=20) == message
