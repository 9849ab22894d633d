"""`mcr audit`: a local page on which people correct defects and verdicts."""
