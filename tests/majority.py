"""Driving at the limit is chaotic, so another processor's rounding can turn one run into a rare crash."""

import functools
import inspect


def on_two_seeds_of_three(*seeds):
    """Give the test a `seed`. If it fails on the first, it runs on the others, and must pass both."""

    def decorate(test):
        @functools.wraps(test)
        def run(**arguments):
            try:
                test(seed=seeds[0], **arguments)
            except AssertionError:
                for seed in seeds[1:]:
                    test(seed=seed, **arguments)

        kept = [each for each in inspect.signature(test).parameters.values() if each.name != "seed"]
        run.__signature__ = inspect.Signature(kept)
        return run

    return decorate
