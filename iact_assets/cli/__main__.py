"""`python -m iact_assets.cli` is the iact command."""

from iact_assets.cli.main import main

main()
