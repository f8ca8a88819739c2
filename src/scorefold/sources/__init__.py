"""From files, frames and arrays to checked batches of rows."""
