"""Keeps libraries from loading parts that are never used here, and that would be a seventh of a worker."""

import sys
import threading
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from typing import Any


def import_without(name: str, optional: str) -> None:
    """Imports a module as if one that it can do without were not installed."""
    modules: dict[str, Any] = sys.modules
    if optional not in modules:
        modules[optional] = None
        try:
            import_module(name)
        finally:
            del modules[optional]


def defer(name: str, but_for: str | None = None) -> None:
    """Has a package's code wait until one of its names is wanted, other than those of one submodule.

    importlib's `LazyLoader` will not do: a second `import` statement already sets it off.
    """
    if name in sys.modules or (spec := find_spec(name)) is None or (loader := spec.loader) is None:
        return
    module = sys.modules[name] = module_from_spec(spec)
    if "." in name:
        parent, _, child = name.rpartition(".")
        setattr(sys.modules[parent], child, module)
    light = vars(import_module(f"{name}.{but_for}")) if but_for else {}
    names, lock, unrun = vars(module), threading.RLock(), [loader]
    # Without its path, importing a submodule runs the package first, as it would have done.
    held_back = {} if but_for else {"__path__": names.pop("__path__")}

    def on_first_use(wanted: str) -> Any:
        if wanted in light and not wanted.startswith("_"):
            return light[wanted]
        with lock:
            if unrun:
                names.update(held_back)
                unrun.pop().exec_module(module)
        if wanted not in names:
            raise AttributeError(f"module {name!r} has no attribute {wanted!r}")
        return names[wanted]

    names["__getattr__"] = on_first_use
