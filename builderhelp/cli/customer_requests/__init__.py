"""What a customer may ask of their own data."""
