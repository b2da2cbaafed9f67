from tests.oauth.flows import served, shared_site

__all__ = ["served", "shared_site"]
