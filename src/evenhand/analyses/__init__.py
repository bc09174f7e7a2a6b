"""Tables of scores in, tables of results out."""
