"""/home: the homes that a signed-in person reaches, through the calls that their agent would make."""
