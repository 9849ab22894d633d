"""Commands whose subcommands live in several modules."""

from mcr.flows.cli.frame import cli


@cli.group()
def calibrate() -> None:
    """Measure a judge or an annotator against labels."""
