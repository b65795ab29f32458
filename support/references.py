"""Passing a large named tuple between compiled functions as one pointer.

Numba passes a tuple by value, with seven or more words for each array in it. With a hundred arrays, that
makes every call slow to run and very slow to compile.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, lower_getattr_generic, models, register_model


class Reference(types.Type):
    def __init__(self, parts: Any) -> None:
        self.types = (parts,)
        super().__init__(f"Reference({parts})")

    @property
    def key(self) -> Any:
        return self.types


register_model(Reference)(models.OpaqueModel)


@intrinsic
def reference(_: Any, parts: Any) -> Any:
    """Stands for `parts` until the calling function returns. It has the fields, but not the methods."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(cgutils.alloca_once_value(builder, arguments[0]), cgutils.voidptr_t)

    return Reference(parts)(parts), emit


@infer_getattr
class _Fields(AttributeTemplate):
    key = Reference

    def generic_resolve(self, owner: Any, name: str) -> Any:
        (parts,) = owner.types
        field = parts[parts.fields.index(name)] if name in parts.fields else None
        return Reference(field) if isinstance(field, types.BaseNamedTuple) else field


@lower_getattr_generic(Reference)
def _field(context: Any, builder: Any, owner: Any, pointer: Any, name: str) -> Any:
    (parts,) = owner.types
    index, whole = (
        parts.fields.index(name),
        builder.bitcast(pointer, context.get_value_type(parts).as_pointer()),
    )
    address = cgutils.gep_inbounds(builder, whole, 0, index)
    if isinstance(parts[index], types.BaseNamedTuple):
        return builder.bitcast(address, cgutils.voidptr_t)
    return impl_ret_borrowed(context, builder, parts[index], builder.load(address))
