"""Reading whole data sets into an accumulator, on all cores."""
