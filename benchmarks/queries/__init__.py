"""Questions across homes: beside SQLite, beside asking home by home, and as another caller feels them."""
