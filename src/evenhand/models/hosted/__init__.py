"""Hosted and served models, through the chat completions API or Anthropic's own."""
