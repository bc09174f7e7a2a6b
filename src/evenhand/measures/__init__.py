"""Texts in, columns out."""
