"""What the Prefect UI shows of a run: its form, its stages and its outcome."""
