"""Numbers, dates and ids as people write them, read alike from files and from back ends."""
