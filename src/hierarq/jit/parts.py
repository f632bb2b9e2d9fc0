"""Compiling a part of a kernel only as far as the kernel needs.

Numba optimises each function and emits its machine code, and then does both again inside each caller. A part is never
run by itself, so this pipeline skips the first time. It rests on Numba's internals, which is why pyproject.toml
bounds Numba's version.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _PartLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()  # what callers link in
        for function in _defined_in(self._shared_module):
            if function.linkage.name == "external":
                function.linkage = "linkonce_odr"  # so that two callers can each bring a copy
        for function in _defined_in(self._final_module):
            function.linkage = "available_externally"  # for which LLVM emits nothing


def _defined_in(module: Any) -> list[Any]:
    return [function for function in module.functions if not function.is_declaration]


class PartCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _PartLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)
