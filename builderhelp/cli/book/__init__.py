"""The owner packet on paper."""
