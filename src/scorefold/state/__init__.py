"""What an accumulator holds: settings, keyed counts and coverage, and the file that stores them."""
