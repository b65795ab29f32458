"""Compile a tree of functions as one program.

Numba optimises and emits machine code for every function together with all that it calls, so a helper ten calls
deep is compiled ten times. Here inner functions are only linked, and the outermost is optimised once, with the
rest private to it. Its machine code then owes nothing to what the process compiled before.
"""

from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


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
    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == binding.Linkage.linkonce_odr and function.name.startswith("_ZN"):
                function.linkage = "internal"
        super()._optimize_final_module()


class Inner(Compiler):
    library = _InnerLibrary

    def define_pipelines(self) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        self.state.library.enable_object_caching()
        return super().define_pipelines()


class Outer(Inner):
    library = _OuterLibrary  # type: ignore[assignment]
