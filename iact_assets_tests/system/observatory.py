"""An analysis with its daemon running, as the tests look at it."""

import time

from iact_assets_tests.system.samples import rows
from iact_assets_tests.system.servers import wait_for


class Observatory:
    def __init__(self, home, ui):
        self.home, self.ui = home, ui

    def configure(self, settings):
        (self.home / ".iact.toml").write_text(settings)
        (self.home / ".iact.toml").replace(self.home / "iact.toml")

    def statuses(self):
        return dict(rows(self.home, "SELECT parse_filename(path), status FROM files"))

    def runs(self, job):
        """Oldest first."""
        query = """query($job: String!) { runsOrError(filter: {pipelineName: $job}) { ... on Runs { results {
            status tags { key value } assetSelection { path } } } } }"""
        return [
            {"status": run["status"], "assets": {asset["path"][0] for asset in run["assetSelection"] or ()}}
            | {tag["key"]: tag["value"] for tag in run["tags"]}
            for run in self.ui.graphql(query, job=job)["runsOrError"]["results"][::-1]
        ]

    def trainings(self):
        return [run for run in self.runs("update_cut") if "cnn_checkpoint" in run["assets"]]

    def backfills(self):
        query = "{ partitionBackfillsOrError { ... on PartitionBackfills { results { status } } } }"
        return [backfill["status"] for backfill in self.ui.graphql(query)["partitionBackfillsOrError"]["results"]]

    def n_failed_partitions(self, asset):
        query = """query($name: String!) { assetNodeOrError(assetKey: {path: [$name]}) { ... on AssetNode {
            partitionStats { numFailed } } } }"""
        return self.ui.graphql(query, name=asset)["assetNodeOrError"]["partitionStats"]["numFailed"]

    def ticks(self, name, since=0.0):
        """Of a sensor or schedule, newest first."""
        ticks = """{ ticks(limit: 50, dayRange: 1) {
            timestamp status runIds skipReason error { message errorChain { error { message } } } } }"""
        query = f"""{{ repositoriesOrError {{ ... on RepositoryConnection {{ nodes {{
            sensors {{ name state: sensorState {ticks} }}
            schedules {{ name state: scheduleState {ticks} }} }} }} }} }}"""
        nodes = self.ui.graphql(query)["repositoriesOrError"]["nodes"]
        found = [item for node in nodes for item in node["sensors"] + node["schedules"] if item["name"] == name]
        return [tick for item in found for tick in item["state"]["ticks"] if tick["timestamp"] > since]

    def wait_for_tick(self, name, words, since=None):
        since = time.time() if since is None else since
        wait_for(lambda: words in str(self.ticks(name, since)), f"{name} to say {words!r}; see {self.ui.log}", 2)

    def wait_until_idle(self):
        self.wait_for_tick("out_of_date", "Nothing is out of date")
