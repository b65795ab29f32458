"""Plumbing that the other subpackages share. It imports none of them."""

import time

IMPORTED_AT = time.time()  # a source file that changes later no longer describes the code that is running
