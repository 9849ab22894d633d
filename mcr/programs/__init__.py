"""Running git, running other people's programs in a sandbox, and guarding our own servers."""
