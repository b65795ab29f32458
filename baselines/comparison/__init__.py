"""Trains agents on one env over many seeds, and reports what each needed to do well.

harness → plan (what to run) → executors (where) → job (one run: meter, scoring) → folder → summary → report.
"""
