"""A training's settings: a named preset, with the user's changes."""

from collections.abc import Mapping

from pydantic import BaseModel, Field, ValidationError

from devtempo_models.errors import InputError


class Recipe(BaseModel, frozen=True, extra="forbid"):
    seed: int = Field(default=0, ge=0, lt=2**32)


def choose_recipe[RecipeT: Recipe](
    method: str, presets: Mapping[str, RecipeT], preset: str, changes: Mapping[str, object]
) -> RecipeT:
    if preset not in presets:
        raise InputError(f"{method} has no preset {preset!r}. It has {', '.join(presets)}.")
    base = presets[preset]
    if unknown := sorted(changes.keys() - type(base).model_fields.keys()):
        raise InputError(f"{method} has no setting `{unknown[0]}`. It has {', '.join(type(base).model_fields)}.")
    try:
        return base.model_validate({**base.model_dump(), **changes})
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"`{fault['loc'][0]}` cannot be {fault['input']!r}. {fault['msg']}.") from None
