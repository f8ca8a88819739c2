"""Counting a live model's predictions and late labels into windows, in a folder that survives any crash."""
