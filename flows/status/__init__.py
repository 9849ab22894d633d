"""`mcr status`: what a workspace holds, what it has cost, and what is left to do."""
