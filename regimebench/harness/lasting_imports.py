"""Imports that last as long as their process, which then spends no time on tidying them."""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing() -> Iterator[None]:
    """The modules loaded by its end are never searched for garbage, nor taken apart at exit.

    Both touch every object, which in a forked worker also copies it. Later modules, such as the
    user's, end as they do in any script, and all exit handlers run.
    """
    lasting: dict[str, object] = {}

    # Before the libraries register theirs, so that it runs after them.
    @atexit.register
    def withdraw() -> None:
        for name in lasting.keys() - {"sys", "builtins", "__main__"}:
            sys.modules.pop(name, None)

    gc.disable()
    try:
        yield
    finally:
        # A frozen cycle is never freed.
        lasting |= sys.modules | {"": lasting}
        gc.freeze()
        gc.enable()
