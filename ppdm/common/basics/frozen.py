"""The base of settings and stored documents: immutable, and checked when built."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.names import unknown


class Frozen(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        hide_input_in_errors=True,
        defer_build=True,
        # An alias is a key's stored spelling, where the code has a better name.
        validate_by_name=True,
        serialize_by_alias=True,
    )

    @classmethod
    def checked(cls, values: Mapping[str, Any], where: str) -> Self:
        """Build from a user's settings. `where` names them in an error."""
        fields = cls.__pydantic_fields__  # What `model_fields` gives, but far sooner.
        for key in values:
            if key not in fields:
                raise InputError(f"{where}: {unknown('setting', key, fields)}")
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InputError(f"{where}: {_explain(error)}") from None

    @classmethod
    def from_json(cls, text: str | bytes, where: str) -> Self:
        """Build from a document that nobody vouches for."""
        try:
            return cls.model_validate_json(text)
        except ValidationError as error:
            raise InputError(f"{where} is not valid: {_explain(error)}") from None

    def replace(self, **changes: Any) -> Self:
        """A copy with these changes, checked like a new one."""
        values = {name: self.__dict__[name] for name in self.__pydantic_fields__}
        changed = self.checked(values | changes, type(self).__name__)
        # Only what was given counts as set, or defaults would pass for a user's choices.
        given = self.__pydantic_fields_set__ | changes.keys()
        object.__setattr__(changed, "__pydantic_fields_set__", given)
        return changed


def _explain(error: ValidationError) -> str:
    first = error.errors(include_input=False, include_url=False)[0]
    message = first["msg"].removeprefix("Value error, ").rstrip(".")
    place = f"{str(first['loc'][0])[:80]}: " if first["loc"] else ""
    return f"{place}{message}" + ("" if message.endswith("?") else ".")
