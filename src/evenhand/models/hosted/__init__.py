"""Hosted and served models, through the chat completions API."""
