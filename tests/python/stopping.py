"""Ways to stop a call part-way."""

import itertools

SOON = 0.03


def true_after(questions):
    asked = itertools.count()
    return lambda: next(asked) >= questions
