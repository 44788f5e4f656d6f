"""The `flockdeck` command."""

import sys

from flockdeck.client.errors import Failure, report


def main() -> None:
    try:
        if len(sys.argv) > 1:
            from flockdeck.cli.main import run

            sys.exit(run(sys.argv[1:]))
        # Attaching is the commonest use, and it should not wait for typer to load.
        from flockdeck.client.start import Options, start

        sys.exit(start(Options.from_environment()))
    except Failure as failure:
        sys.exit(report(failure))
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
