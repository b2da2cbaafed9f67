"""What `builderhelp check` verifies. Nothing here writes to the site."""
