"""Plumbing that the other subpackages share. It imports none of them."""
