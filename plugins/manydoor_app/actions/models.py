"""The app's models, by the names that a caller may use for them."""

import sys
from collections import defaultdict

from ..describing.code import Code
from ..describing.sqlalchemy import all_mappers


class Models:
    """Django's and SQLAlchemy's model classes.

    Each has a long name, such as `auth_User`. It also has its class's name, unless another model shares that.
    The project's model then wins over a library's, and between equals neither does.
    """

    def __init__(self, code: Code) -> None:
        #: The models by their long names.
        self.by_long_name: dict[str, type] = {}
        django_apps = getattr(sys.modules.get("django.apps"), "apps", None)
        if django_apps and django_apps.ready:
            for model in django_apps.get_models():
                self.by_long_name[model._meta.label.replace(".", "_")] = model
        for model in (mapper.class_ for mapper in all_mappers()):
            self.by_long_name[f"{model.__module__}.{model.__name__}".replace(".", "_")] = model
        self._long_names: defaultdict[str, list[str]] = defaultdict(list)
        for long_name, model in self.by_long_name.items():
            self._long_names[model.__name__].append(long_name)
        #: The models that have their class's name.
        self.by_name: dict[str, type] = {}
        for name, long_names in self._long_names.items():
            rivals = [self.by_long_name[long_name] for long_name in long_names]
            best = [model for model in rivals if model.__module__ in code.modules] or rivals
            if len(best) == 1:
                self.by_name[name] = best[0]

    def clash(self, name: str) -> str | None:
        """Return a sentence on the models that share this name, or None if there are not several."""
        long_names = self._long_names.get(name, [])
        if len(long_names) < 2:
            return None
        chosen = self.by_name.get(name)
        meaning = f"It means the one in {chosen.__module__}." if chosen else "Use one of these names."
        return f"Several models are called {name}: {', '.join(long_names[:10])}. {meaning}"
