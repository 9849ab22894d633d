from typing import TYPE_CHECKING

from mcr.flows.cli.frame import command

if TYPE_CHECKING:
    from mcr.display.summary import Summary
    from mcr.settings import Settings


@command("demo", "oracle allow_unsandboxed")
def demo(settings: "Settings") -> "Summary":
    """Run the whole job on a made-up sample, with no API key or network."""
    from mcr.flows.demo.sample import run_demo

    return run_demo(settings)


@command("serve", "ServeSettings from_ repo annotator reviewer judge", role="annotator")
def serve(settings: "Settings") -> "Summary":
    """Start the Prefect UI, and run the flows on their schedules."""
    from mcr.flows import serving

    return serving.serve(settings)
