import time


def race(rounds=3, **contestants):
    """Warm each up, run them in turn, and return each one's best seconds."""
    best = dict.fromkeys(contestants, float("inf"))
    for warm in range(rounds + 1):
        for name, run in contestants.items():
            start = time.perf_counter()
            run()
            best[name] = min(best[name], time.perf_counter() - start) if warm else best[name]
    return best


def against(title, rows, seconds):
    """Give scorefold's speed, and its ratio to each other contestant's."""
    ours = seconds["scorefold"]
    others = (
        f"{name} {rows / taken / 1e6:.3g} M/s ({taken / ours:.2f}x)"
        for name, taken in seconds.items()
        if name != "scorefold"
    )
    return f"{title}: scorefold {rows / ours / 1e6:.3g} M/s; {'; '.join(others)}"
