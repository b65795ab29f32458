"""Compile a tree of functions as one program.

Numba optimises and emits machine code for every function together with all that it calls, so a helper ten
calls deep is compiled ten times. Here inner functions are only linked, and the outermost is optimised once,
with the rest private to it. Its machine code then owes nothing to what the process compiled before.

Once optimised, its arithmetic is pinned. The code generator would otherwise reorder sums to suit each
processor, and an exported library would round differently from Python on the machine that exported it.
"""

import re
from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

# Fast-math flags, apart from those of a vector's reduction, which is otherwise summed one lane at a time.
_LICENCE = re.compile(r" (?:reassoc|arcp|afn)(?= )(?!.*@llvm\.vector\.reduce)")


class _NoEngine:
    """Stands for the JIT engine, which never sees an inner function."""

    def set_env(self, name: str, environment: Any) -> None:
        pass


class _InnerLibrary(JITCodeLibrary):
    codegen = _NoEngine()

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _OuterLibrary(JITCodeLibrary):
    _final_module: binding.ModuleRef

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == binding.Linkage.linkonce_odr and function.name.startswith("_ZN"):
                function.linkage = "internal"
                if function.name.startswith("_ZN5srfgp") and b"alwaysinline" not in b" ".join(
                    function.attributes
                ):
                    function.add_function_attribute("noinline")  # one huge function compiles slowly
        super()._optimize_final_module()
        text, changes = _LICENCE.subn("", str(self._final_module))
        if changes:
            name, self._final_module = self._final_module.name, binding.parse_assembly(text)
            self._final_module.name = name


class Inner(Compiler):
    library = _InnerLibrary

    def define_pipelines(self) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        self.state.library.enable_object_caching()
        return super().define_pipelines()


class Outer(Inner):
    library = _OuterLibrary
