"""Finding parcels within a caller's reach, by id, address, lot or name."""
