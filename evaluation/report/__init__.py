"""The scores as a page, as Markdown and as CSV."""
