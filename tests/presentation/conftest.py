from tests.presentation.awkward import awkward

__all__ = ["awkward"]
