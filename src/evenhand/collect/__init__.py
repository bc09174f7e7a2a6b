"""Pending cases go to a model, and its replies into the store."""
