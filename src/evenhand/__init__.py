"""Find out whether a language model treats people differently, by how much, and why."""

__version__ = "0.1.0"
