"""The user's tables, conversations, questions and lexicons, read into frames."""
