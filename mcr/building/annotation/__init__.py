"""From a pull request's rounds to its defects: extract candidates, link them in several runs, and vote."""
