from tests.plugins.drivers.conftest import *  # noqa: F403
