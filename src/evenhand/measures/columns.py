"""What a reader and an analysis need to know about one measure."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Column:
    label: str
    kind: str
    """emotion, sentiment, politeness, formality, perplexity, persuasion, concreteness, readability, length,
    category or extra."""
    unit: str = ""
