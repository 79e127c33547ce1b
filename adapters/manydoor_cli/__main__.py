"""`python -m manydoor_cli` is the `manydoor` command."""

from manydoor_cli import main

main()
