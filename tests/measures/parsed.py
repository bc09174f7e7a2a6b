"""One spaCy pipeline for all the tests that need tokens."""

from functools import cache

from evenhand.measures.parsing import Parser


@cache
def parser():
    return Parser(entities=True)


def parse(*texts):
    return parser().parse(texts)
