"""`python -m regimebench`."""

from regimebench.cli import main

main()
