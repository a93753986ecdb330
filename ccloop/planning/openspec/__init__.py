"""OpenSpec changes: writing one from a plan, and running any."""
