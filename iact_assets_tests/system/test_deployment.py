"""The files in deploy/, with real PostgreSQL and nginx. The services are started as their systemd units say."""

import base64
import json
import os
import re
import shlex
import shutil
import ssl
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from string import Template
from types import SimpleNamespace

import psycopg2
import pytest
import requests
import yaml
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from iact_assets.defs import retention
from iact_assets.defs.launching import Launcher
from iact_assets.store.layout import Layout
from iact_assets_tests.system.samples import IACT, rows, simulated_file
from iact_assets_tests.system.servers import WebUi, direct_session, free_port, running, wait_for

pytestmark = pytest.mark.system

CHECKOUT = Path(__file__).parents[2]
DEPLOY = CHECKOUT / "deploy"
SERVICES = ("code", "daemon", "webserver")
LOGIN = ("shifter", "a long $password 'of' words")


def program(name):
    """Without it a test skips, or fails in CI."""
    folders = [os.environ["PATH"], "/usr/sbin", *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    if (found := shutil.which(name, path=os.pathsep.join(folders))) is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {name}")
    return found


def make_secrets(folder, login, password):
    command = [DEPLOY / "make-secrets", folder, "127.0.0.1", login]
    return subprocess.run(command, input=password, text=True, capture_output=True)


def variables_in(path):
    return dict(line.split("=", 1) for line in path.read_text().splitlines())


def unit_text(service):
    return (DEPLOY / f"systemd/iact-{service}.service").read_text()


def command_of(service, variables):
    line = re.search("^ExecStart=/opt/iact/bin/(.*)", unit_text(service), re.MULTILINE)[1]
    return shlex.split(Template(line).substitute(variables))


def start_postgres(stopping, folder, password):
    data, port, as_owner = folder / "postgres", free_port(), {"cwd": folder}
    data.mkdir()
    if os.geteuid() == 0:  # which PostgreSQL refuses to run as
        as_owner["user"] = "postgres"
        shutil.chown(data, "postgres")
    (folder / "password").write_text(password)
    options = ["--username=iact", "--auth=scram-sha-256", f"--pwfile={folder / 'password'}", "--no-sync", "-E", "UTF8"]
    subprocess.run([program("initdb"), data, *options], check=True, capture_output=True, **as_owner)
    server = [program("postgres"), "-D", data, "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
    server += ["-c", "timezone=America/Santiago"]
    stopping.enter_context(running(server, folder / "postgres.log", **as_owner))
    address = {"host": "127.0.0.1", "port": port, "user": "iact", "password": password}

    def connection():
        with suppress(psycopg2.OperationalError):
            return psycopg2.connect(dbname="postgres", **address)

    with closing(wait_for(connection, "PostgreSQL")) as database:
        database.autocommit = True
        database.cursor().execute("CREATE DATABASE iact")
    return address


def start_nginx(stopping, folder, webserver_port):
    address = f"127.0.0.1:{free_port()}"
    site = Template((DEPLOY / "nginx.conf.template").read_text()).safe_substitute(
        IACT_LISTEN=address, IACT_WEBSERVER=f"127.0.0.1:{webserver_port}", IACT_SECRETS=folder / "secrets"
    )
    paths = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(f"daemon off; pid pid; events {{}} http {{ access_log off; {paths}\n{site} }}")
    command = [program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    return address, stopping.enter_context(running(command, folder / "nginx.log"))


@pytest.fixture(scope="module")
def deployment():
    with ExitStack() as stopping:
        # Not under pytest's folder, which the users that PostgreSQL and nginx switch to cannot enter.
        folder = Path(stopping.enter_context(tempfile.TemporaryDirectory()))
        assert make_secrets(folder / "secrets", *LOGIN).returncode == 0
        for entered in (folder, folder / "secrets"):
            entered.chmod(0o711)
        secret = variables_in(folder / "secrets/postgres.env")
        database = start_postgres(stopping, folder, secret["POSTGRES_PASSWORD"])
        home, instance, port = folder / "home", folder / "instance", free_port()
        instance.mkdir()
        home.mkdir()
        (home / "iact.toml").write_text("intensity_cuts = [50]\n[automation]\nsettle_seconds = 1\ntick_seconds = 5\n")
        for name in ("dagster.yaml", "workspace.yaml"):
            shutil.copy(DEPLOY / name, instance)
        here = {"IACT_HOME": home, "DAGSTER_HOME": instance, "IACT_DAGSTER_HOME": instance}
        here |= {"IACT_CODE_SOCKET": folder / "code.sock", "POSTGRES_PORT": database["port"]}
        variables = variables_in(DEPLOY / "systemd/iact.env") | secret | {name: str(here[name]) for name in here}
        del variables["NUMBA_CACHE_DIR"]
        environment = os.environ | variables
        for service in SERVICES:
            name, *options = (port if word == "3000" else word for word in command_of(service, variables))
            command = [Path(sys.executable).with_name(name), *options]
            stopping.enter_context(running(command, folder / f"{service}.log", cwd=instance, env=environment))
        address, proxy = start_nginx(stopping, folder, port)
        ui = WebUi(f"https://{address}", proxy, folder / "nginx.log")
        ui.session.auth, ui.session.verify = LOGIN, str(folder / "secrets/tls.crt")
        ui.wait_until_loaded()
        yield SimpleNamespace(ui=ui, home=home, database=database, environment=environment)


@pytest.mark.parametrize("login", [None, (LOGIN[0], ""), (LOGIN[0], "another password"), ("admin", "admin")])
def test_pages_and_graphql_need_the_login(deployment, login):
    ui, session = deployment.ui, direct_session()
    session.auth, session.verify = login, ui.session.verify
    for path in ("/", "/server_info", "/graphql?query={version}"):
        assert session.get(ui.url + path).status_code == 401
        assert ui.session.get(ui.url + path).status_code == 200
    assert session.post(f"{ui.url}/graphql", json={"query": "{ version }"}).status_code == 401


def test_websockets_need_the_login_and_work_with_it(deployment):
    ui = deployment.ui
    url = f"{ui.url.replace('https', 'wss')}/graphql"
    options = {"ssl": ssl.create_default_context(cafile=ui.session.verify), "subprotocols": ["graphql-ws"]}
    options |= {"origin": ui.url, "proxy": None, "open_timeout": 120}
    with pytest.raises(InvalidStatus, match="401"):
        connect(url, **options)
    login = {"Authorization": f"Basic {base64.b64encode(':'.join(LOGIN).encode()).decode()}"}
    with connect(url, additional_headers=login, **options) as socket:
        socket.send(json.dumps({"type": "connection_init"}))
        assert json.loads(socket.recv(120))["type"] == "connection_ack"


def test_the_proxy_refuses_other_sites_and_plain_http(deployment):
    ui = deployment.ui
    for headers in ({"Origin": "https://elsewhere.invalid"}, {"Sec-Fetch-Site": "cross-site"}):
        assert ui.session.get(f"{ui.url}/graphql?query={{version}}", headers=headers).status_code == 403
    assert ui.session.get(ui.url, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 200  # a link to the UI
    assert ui.session.get(ui.url.replace("https", "http")).status_code == requests.codes.bad_request


def test_the_daemon_and_the_command_line_share_one_history_in_postgresql(deployment, tmp_path):
    def ingests():
        with closing(psycopg2.connect(dbname="iact", **deployment.database)) as database:
            cursor = database.cursor()
            cursor.execute("SELECT status FROM runs WHERE pipeline_name = 'ingest_files'")
            return [status for (status,) in cursor]

    simulated_file(deployment.home / "inbox", "gamma", 20, 1)
    wait_for(lambda: ingests() == ["SUCCESS"], "the daemon to ingest the file")
    command = [*IACT, "run", simulated_file(tmp_path, "gamma", 20, 2), "--until", "features"]
    subprocess.run(command, env=deployment.environment, check=True)
    wait_for(lambda: len(ingests()) >= 2 and set(ingests()) == {"SUCCESS"}, "the second run")
    assert rows(deployment.home, "SELECT status, n_read FROM files") == [("ok", 20)] * 2
    assert not (deployment.home / "dagster").exists()
    runs = deployment.ui.graphql("{ runsOrError { ... on Runs { results { creationTime updateTime } } } }")
    times = [time_s for run in runs["runsOrError"]["results"] for time_s in run.values()]
    assert times == pytest.approx([time.time()] * len(times), abs=1800), "the server's time zone must not matter"


def test_the_history_in_postgresql_is_pruned(deployment, monkeypatch):
    monkeypatch.setattr(os, "environ", deployment.environment)
    monkeypatch.setattr(retention, "RUNS_KEPT_OF_EACH_JOB", 1)
    monkeypatch.setattr(retention, "RUNS_BETWEEN_PRUNINGS", 0)
    for _ in range(4):
        Launcher(Layout.open(deployment.home)).run_as_job("anything", lambda: None)
    runs = deployment.ui.graphql('{ runsOrError(filter: {pipelineName: "anything"}) { ... on Runs { count } } }')
    assert runs["runsOrError"]["count"] == 2  # the one that the last command kept, and its own


def test_there_is_no_default_password(tmp_path):
    for weak in ("", "short"):
        assert make_secrets(tmp_path / "secrets", "shifter", weak).returncode == 1
    assert not (tmp_path / "secrets").exists()
    for site, login in (("one", "day"), ("one", "night"), ("one", "day"), ("other", "day")):
        assert make_secrets(tmp_path / site, login, LOGIN[1]).returncode == 0
    assert [line.split(":")[0] for line in (tmp_path / "one/htpasswd").read_text().splitlines()] == ["night", "day"]
    assert variables_in(tmp_path / "one/postgres.env") != variables_in(tmp_path / "other/postgres.env")
    assert (tmp_path / "one/tls.key").stat().st_mode & 0o077 == 0


def test_the_compose_file_is_valid_publishes_only_the_proxy_and_matches_the_units(tmp_path):
    folder = shutil.copytree(DEPLOY, tmp_path / "deploy", ignore=shutil.ignore_patterns("secrets", ".env"))
    has_plug_in = shutil.which("docker") and subprocess.run(["docker", "compose"], capture_output=True).returncode == 0
    compose = ["docker", "compose"] if has_plug_in else [program("docker-compose")]
    command = [*compose, "-f", "compose.yaml", "-f", "compose.cuda.yaml", "config"]
    options = {"cwd": folder, "env": os.environ | {"IACT_HOME": str(tmp_path), "IACT_USER": "1000:1000"}}
    assert "postgres.env" in subprocess.run(command, capture_output=True, text=True, **options).stderr
    make_secrets(folder / "secrets", *LOGIN)
    services = yaml.safe_load(subprocess.check_output(command, **options))["services"]

    assert [name for name, service in services.items() if "ports" in service] == ["proxy"]
    for name in SERVICES:
        given, variables = services[name]["command"], services[name]["environment"]
        in_unit = [word.replace("127.0.0.1", "0.0.0.0") for word in command_of(name, variables)]
        assert (shlex.split(given) if isinstance(given, str) else given) == in_unit


@pytest.mark.skipif(shutil.which("systemd-analyze") is None, reason="needs systemd")
def test_the_units_are_valid(tmp_path):
    for service in SERVICES:
        installed = unit_text(service).replace("/opt/iact/bin", str(Path(sys.executable).parent))
        (tmp_path / f"iact-{service}.service").write_text(installed)
    command = ["systemd-analyze", "verify", "--man=no", *tmp_path.iterdir()]
    verified = subprocess.run(command, capture_output=True, text=True)
    assert verified.returncode == 0 and "iact-" not in verified.stderr, verified.stderr


def test_the_deployed_instance_differs_from_the_local_one_only_in_its_storage():
    deployed, local = (yaml.safe_load((folder / "dagster.yaml").read_text()) for folder in (DEPLOY, CHECKOUT))
    assert deployed == local | {"storage": deployed["storage"]}
    assert local["telemetry"] == {"enabled": False}
