"""Showing reports to people."""
