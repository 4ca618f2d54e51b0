"""Public names that are imported on first use, so that `classify` pays for none of them."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def importer(package: str, modules: dict[str, str]) -> Callable[[str], object]:
    """A `__getattr__` for a package, given the module of each name. A module may name itself."""

    def attribute(name: str) -> object:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = __import__(f"{package}.{modules[name]}", fromlist=[name])
        return module if modules[name] == name else getattr(module, name)

    return attribute
