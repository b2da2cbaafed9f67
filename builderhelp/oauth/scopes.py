"""Which scopes a request comes to."""

from collections.abc import Collection

from builderhelp.access.roles import Role

# Clients send these out of habit. They name nothing that is served here.
_IGNORED = frozenset({"openid", "profile", "email", "offline_access"})


def scopes_for(role: Role, scope: str | None, advertised: Collection[str]) -> frozenset[str]:
    """Those asked for that the role holds. Asking for none, or for all advertised, asks to read all.

    The scopes of a site's own sources are not advertised, since their names are no stranger's business.
    """
    asked = set((scope or "").split()) - _IGNORED
    if not asked or (advertised and asked.issuperset(advertised)):
        asked.update(held for held in role.scopes if held.endswith(":read"))
    return role.scopes & asked
