"""`python -m lanewise_server` is the `lanewise` command."""

from lanewise_server.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
