"""The grid, the histograms and the hot loops. No I/O and no clock.

`bins` and `totals` hold data and need NumPy only. Every other module imports Numba, which is slow
to load, so the layers above import those where they first need them.
"""
