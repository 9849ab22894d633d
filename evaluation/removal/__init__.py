"""Taking a pull request or a repository out of a workspace for good."""
