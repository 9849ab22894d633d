"""`mcr demo`: the whole job on made-up data, with no API key and no network."""

from pathlib import Path

SAMPLE = Path(__file__).parents[2] / "dataset" / "sample"
