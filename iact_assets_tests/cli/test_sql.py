import csv
import subprocess
import sys

import pytest


def test_csv_is_a_header_and_exact_rows(trained_once):
    query = "SELECT image_uid, hillas_width, true_energy, 'a,\"b\"' AS text FROM hillas_features ORDER BY 1"
    header, *rows = csv.reader(trained_once.iact("sql", query, "--csv").out.splitlines())
    assert header == ["image_uid", "hillas_width", "true_energy", "text"]
    parsed = [(int(uid), float(width), float(energy) if energy else None, text) for uid, width, energy, text in rows]
    assert parsed == trained_once.rows(query)


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM files",
        "DROP VIEW hillas_features",
        "CREATE TABLE mine AS SELECT 1; SELECT 1",
        "COPY files TO '{out}'",
        "COPY (PIVOT files ON status USING count(*)) TO '{out}'",
        "EXPLAIN ANALYZE COPY files TO '{out}'",
        "SELECT 1; ATTACH '{out}'; SELECT 1",
    ],
)
def test_sql_writes_nothing(trained_once, tmp_path, query):
    assert "read-only" in trained_once.iact("sql", query.format(out=tmp_path / "out"), status=1).err
    assert not (tmp_path / "out").exists()
    assert trained_once.value("SELECT count(*) FROM files") == 3


@pytest.mark.parametrize(
    ("query", "word"),
    [
        ("SHOW TABLES", "predictions"),
        ("DESCRIBE files", "n_kept"),
        ("EXPLAIN SELECT hillas_width FROM hillas_features", "hillas_width"),
        ("PIVOT (SELECT split FROM hillas_features) ON split USING count(*)", "validation"),
    ],
)
def test_other_ways_to_read(trained_once, query, word):
    assert word in trained_once.iact("sql", query).out


def test_a_wrong_query_prints_no_rows(home):
    outcome = home.iact("sql", "SELECT nothing FROM files", "--csv", status=1)
    assert (outcome.out, "nothing" in outcome.err) == ("", True)


def test_quick_commands_load_no_heavy_library(trained_once):
    script = (
        "import sys; from iact_assets.cli.main import app;"
        "commands = (['status'], ['sql', 'SELECT 1'], ['run']);"
        "[app([*command, '--home', sys.argv[1]], standalone_mode=False) for command in commands];"
        "sys.exit(' '.join({'dagster', 'torch', 'numba', 'scipy', 'matplotlib', 'astropy'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", script, trained_once.root], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
