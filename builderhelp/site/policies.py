"""policies/*.toml: roles, and the scopes and labels that they may name."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from msgspec import Struct

from builderhelp.access.fields import COST, PERSONAL, PRICE, STAFF, check_label
from builderhelp.access.roles import Role, RoleReach, checked_scope
from builderhelp.api.errors import require_known
from builderhelp.values.toml_file import TomlFile

EVERY = "*"


class RoleDefinition(Struct, frozen=True):
    reach: RoleReach
    scopes: list[str] = []
    labels: list[str] = []
    description: str = ""


class PolicyDefinition(Struct, frozen=True):
    scopes: dict[str, str] = {}
    labels: dict[str, str] = {}
    roles: dict[str, dict[str, Any]] = {}
    cases: list[dict[str, Any]] = []  # read by `policy test`


class Policy(Struct, frozen=True):
    file: TomlFile
    definition: PolicyDefinition


def read_policy(file: TomlFile) -> Policy:
    definition = file.convert(file.data, PolicyDefinition)
    for scope in definition.scopes:
        with file.blame("scopes", scope):
            checked_scope(scope)
    return Policy(file, definition)


def declared_labels(policies: Sequence[Policy]) -> dict[str, str]:
    built_in = {PERSONAL: "", PRICE: "", COST: "", STAFF: "For roles that reach all customers"}
    return built_in | {name: text for policy in policies for name, text in policy.definition.labels.items()}


def declared_scopes(policies: Sequence[Policy]) -> dict[str, str]:
    return {name: text for policy in policies for name, text in policy.definition.scopes.items()}


def roles_of(
    policies: Sequence[Policy],
    scopes: Mapping[str, str],
    labels: Mapping[str, str],
    in_service: Collection[str],
) -> dict[str, Role]:
    """A file already `in_service` may go on naming a scope whose source or plugin has since gone."""
    roles: dict[str, Role] = {}
    # A site that declares a `staff` of its own has said who reads it.
    of_staff = [] if any(STAFF in policy.definition.labels for policy in policies) else [STAFF]
    for policy in policies:
        file = policy.file
        for name, table in policy.definition.roles.items():
            if name in roles:
                raise file.error(f'The role "{name}" is defined twice. Keep one.', "roles", name)
            role = file.convert(table, RoleDefinition, "roles", name)
            for scope in role.scopes:
                if scope != EVERY and file.path not in in_service:
                    with file.blame("roles", name, "scopes", scope):
                        require_known("scope", scope, scopes)
            for label in set(role.labels) - {EVERY}:
                with file.blame("roles", name, "labels", label):
                    check_label(label, labels)
            roles[name] = Role(
                name=name,
                reach=role.reach,
                scopes=frozenset(scopes if EVERY in role.scopes else role.scopes),
                labels=frozenset(
                    labels if EVERY in role.labels else role.labels + of_staff * (role.reach == "all")
                ),
                description=role.description,
            )
    return roles
