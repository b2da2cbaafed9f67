"""Finding parcels within a caller's reach, by id, address, lot or name."""

from builderhelp.engine.search.finding import find_parcels, parcels_from

__all__ = ["find_parcels", "parcels_from"]
