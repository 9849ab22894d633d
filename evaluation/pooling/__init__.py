"""`mcr grow`: findings that matched nothing become defects, once they are merged and validated."""
