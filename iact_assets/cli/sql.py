"""iact sql."""

import csv
import sys
from typing import Annotated

import typer

from iact_assets.cli.console import HomeOption, open_home, print_table, say
from iact_assets.pipeline.engine.publishing import catalog_of

_ROWS_SHOWN = 1000
_ROWS_AT_ONCE = 10_000


def sql(
    query: Annotated[str, typer.Argument(help="For example: SHOW TABLES")],
    as_csv: Annotated[
        bool, typer.Option("--csv", help="A header and all rows in full precision, nothing else.")
    ] = False,
    home: HomeOption = None,
) -> None:
    """Run a read-only SQL query."""
    from iact_assets.store.query import run_query

    with run_query(catalog_of(open_home(home)), query) as answer:
        header = [column[0] for column in answer.description]
        if as_csv:
            writer, chunk = csv.writer(sys.stdout, lineterminator="\n"), answer.fetchmany(_ROWS_AT_ONCE)
            writer.writerow(header)
            while chunk:
                writer.writerows(chunk)
                chunk = answer.fetchmany(_ROWS_AT_ONCE)
        elif header == ["explain_key", "explain_value"]:
            print("\n".join(plan for _, plan in answer.fetchall()))
        else:
            shown = answer.fetchmany(_ROWS_SHOWN + 1)
            print_table(header, [["NULL" if value is None else value for value in row] for row in shown[:_ROWS_SHOWN]])
            if len(shown) > _ROWS_SHOWN:
                say(f"Only the first {_ROWS_SHOWN:,} rows are shown; --csv prints all.")
