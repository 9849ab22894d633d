"""Named, versioned datasets in a workspace."""
