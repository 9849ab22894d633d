"""Running git, and running other people's programs in a sandbox."""
