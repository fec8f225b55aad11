"""What the settings of agents and of planners have in common."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

from .errors import unknown


@dataclass(frozen=True, repr=False)
class Frozen:
    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self.changes().items())})"

    def changes(self) -> dict[str, Any]:
        """The settings that differ from their defaults."""
        defaults = {field.name: repr(field.default) for field in dataclasses.fields(self)}
        return {name: value for name, value in self.by_name().items() if repr(value) != defaults[name]}

    def by_name(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.names()}

    def stored(self) -> dict[str, Any]:
        """As `by_name`, without the `optional` settings that have their defaults."""
        changes, fields = self.changes(), dataclasses.fields(self)
        return {f.name: getattr(self, f.name) for f in fields if f.name in changes or not f.metadata}

    def names(self) -> list[str]:
        return [field.name for field in dataclasses.fields(self)]

    def ignored(self) -> dict[str, str]:
        """The settings that have no effect beside the others, each with the reason."""
        return {}

    def kept_in_grids(self) -> list[str]:
        """The settings that a grid over several agents leaves alone, since they would make this another method."""
        return []

    def replace(self, **settings: Any) -> Self:
        """These settings, with some changed."""
        for name in settings.keys() - self.names():
            raise unknown(f"{type(self).__name__} setting", name, self.names())
        return dataclasses.replace(self, **settings)


def optional(default: Any) -> Any:
    """A setting that stored comparisons leave out while it has its default, so that those from before it resume."""
    return dataclasses.field(default=default, metadata={"optional": True})


def given(**settings: Any) -> dict[str, Any]:
    """Those that are not None, to pass on as keywords."""
    return {name: value for name, value in settings.items() if value is not None}
