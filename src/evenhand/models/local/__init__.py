"""The local engine: read each history once, and answer all its prompts from that."""
