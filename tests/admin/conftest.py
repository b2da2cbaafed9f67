from tests.trust.conftest import *  # noqa: F403
