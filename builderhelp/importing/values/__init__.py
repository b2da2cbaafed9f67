"""What a column of text holds: numbers, dates, truth values, or just text."""
