"""The id that a back end is asked for, and the id that each of its rows bears."""

from collections.abc import Iterable, Sequence
from decimal import Decimal

from msgspec import Struct

from builderhelp.api.ids import IdRules, is_placeholder, split_parcel_id


def id_text(value: object) -> str:
    """A cell holding the number 5391, or 5391.0, is the id `5391`."""
    if isinstance(value, float | Decimal):
        number = Decimal(str(value))
        if number.is_finite() and abs(number.adjusted()) < 40:
            return format(number.to_integral_value() if number == int(number) else number, "f")
    return "" if value is None else str(value).strip()


class Keys(Struct, frozen=True, kw_only=True):
    columns: tuple[str, ...]  # as the source's file names them; several are joined with "-"
    is_customer: bool = False
    full_ids: bool = False  # whether the back end holds JURISDICTION:ID
    id_rules: IdRules = IdRules()  # from the back end's spelling to the site's
    ask_as: IdRules = IdRules()  # and back

    def asked(self, key: str) -> list[str] | None:
        """The value wanted in each of the leading columns. None if no row can bear this id."""
        spelled = self.spell(key)
        if not spelled or not spelled.isprintable() or not self.is_borne_by([spelled], key):
            return None
        return spelled.split("-", len(self.columns) - 1)

    def is_borne_by(self, cells: Iterable[object], key: str) -> bool:
        written = joined(cells)
        if not self.id_rules.rules:
            return written == self.spell(key)
        place, _, local_id = key.partition(":")
        if self.full_ids:
            borne_place, written = split_parcel_id(written)
            if borne_place != place:
                return False
        return self.id_rules(written) == local_id

    def key_of(self, cells: Sequence[object], jurisdiction: str | None) -> str | None:
        """The site's id for a row, if it has one."""
        written = joined(cells)
        if self.is_customer:
            return written or None
        if self.full_ids:
            jurisdiction, written = split_parcel_id(written)
        if jurisdiction is None or is_placeholder(written):
            return None
        return f"{jurisdiction}:{self.id_rules(written)}"

    def spell(self, key: str) -> str:
        if self.is_customer:
            return key
        place, _, local_id = key.partition(":")
        return f"{place}:{self.ask_as(local_id)}" if self.full_ids else self.ask_as(local_id)


def joined(cells: Iterable[object]) -> str:
    return "-".join(filter(None, map(id_text, cells)))
