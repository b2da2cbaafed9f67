"""What a site serves, and the part of it that exists for one caller. Worked out once, not for each call."""
