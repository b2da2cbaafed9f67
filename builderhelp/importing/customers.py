"""Rows that their customer will not see: the customer is unknown, or not linked to the parcel."""

from collections.abc import Iterable, Sequence

from builderhelp.importing.report import CustomerReport, Unlinked
from builderhelp.store.directory import CustomerRecord
from builderhelp.store.imports import BlockRow
from builderhelp.store.moves import Move

MAX_LISTED = 200


class CustomerCheck:
    def __init__(self, customers: Iterable[CustomerRecord], moves: Iterable[Move], by_parcel: bool) -> None:
        self._parcels = {one.id: {link.parcel for link in one.links} for one in customers}
        for move in moves:
            if move.kind == "link":
                self._parcels[move.holder].add(move.new)
        self._by_parcel = by_parcel
        self.report = CustomerReport()

    def add(self, blocks: Sequence[BlockRow], sizes: Sequence[int]) -> None:
        report = self.report
        for (_, key, _, customer, _), rows in zip(blocks, sizes, strict=True):
            if customer is None:
                report.rows_without_customer += rows
            elif customer not in self._parcels:
                report.unknown_rows += rows
                if len(report.unknown) < MAX_LISTED and customer not in report.unknown:
                    report.unknown.append(customer)
            elif self._by_parcel and key not in self._parcels[customer]:
                report.unlinked_rows += rows
                if len(report.unlinked) < MAX_LISTED and Unlinked(customer, key) not in report.unlinked:
                    report.unlinked.append(Unlinked(customer, key))
