"""Secrets in settings."""

import os


class Secret:
    """A setting written as `"env:NAME"`, whose value comes from the environment and never prints."""

    def __init__(self, reference: str) -> None:
        if not isinstance(reference, str) or not reference.startswith("env:"):
            raise ValueError('Secrets stay out of files: write "env:NAME" and set NAME in the environment')
        self.variable = reference.removeprefix("env:")
        if not os.environ.get(self.variable):
            raise ValueError(f"The environment variable {self.variable} is not set")
        self._value = os.environ[self.variable]

    def reveal(self) -> str:
        return self._value

    def __repr__(self) -> str:
        return f"Secret(env:{self.variable})"
