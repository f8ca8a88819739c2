"""Exact areas from a second pass.

The first pass fixes how many rows lie above each bin, so only the order inside some bins is in doubt.
Their rows are collected in buckets of whole bins. Each bucket is sorted, and its terms are summed.
"""
