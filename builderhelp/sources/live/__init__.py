"""Sources that a driver serves from where their records live."""
