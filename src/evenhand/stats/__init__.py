"""Arrays in, numbers out. Nothing here knows of language models."""
