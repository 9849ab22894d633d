"""Human review: findings against the answer key, which holds what people raised or what later commits fixed."""
