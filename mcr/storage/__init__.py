"""The workspace: where its files are, how they are read and written, and its database."""
