"""A compiled call as machine code for another program: one ELF object, in a static library."""

import platform
import re
import struct
from collections.abc import Sequence

from llvmlite import binding, ir

from srfgp.support.binding import Bound, entry

TARGETS = "x86-64", "x86-64-v2", "x86-64-v4", "aarch64"
_LIBM = "acos asin atan atan2 cos cosh erf exp expm1 fmod hypot log log1p pow sin sinh sqrt tan tanh"
_CALL = "srfgp_bound_call"


def own_target() -> str:
    return "aarch64" if platform.machine().lower() in ("aarch64", "arm64") else "x86-64"


def call_bound(
    builder: ir.IRBuilder, table: ir.Value, mode: int, number: int = 0
) -> tuple[ir.Value, ir.Value]:
    """Emit a call to a function that `object_code` links in. Give its result, and whether it raised."""
    word, module = ir.IntType(64), builder.module
    result, error = builder.alloca(word), builder.alloca(table.type)
    arguments = [result, error, table, word(mode)]  # Numba's calling convention
    kind = ir.FunctionType(ir.IntType(32), [argument.type for argument in arguments])
    name = f"{_CALL}{number}"
    code = builder.call(module.globals.get(name) or ir.Function(module, kind, name), arguments)
    return builder.load(result), builder.icmp_signed("!=", code, code.type(0))


def object_code(calls: Sequence[Bound], interface: ir.Module, exported: Sequence[str], target: str) -> bytes:
    """`interface` with the very code of `calls`, as Numba optimised it. Only `exported` can be seen."""
    machine = _machine(target)
    interface.triple, interface.data_layout = machine.triple, str(machine.target_data)
    module, *others = (_module(call, f"{_CALL}{number}", interface) for number, call in enumerate(calls))
    for other in (*others, binding.parse_assembly(str(interface))):
        module.link_in(other)
    for symbol in (*module.functions, *module.global_variables):
        if not symbol.is_declaration and symbol.name not in exported:
            symbol.linkage = "private"
    passes = binding.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()  # Python's wrapper goes
    passes.run(module, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options()))
    module.verify()
    needed = {
        symbol.name for symbol in (*module.functions, *module.global_variables) if symbol.is_declaration
    }
    foreign = {name for name in needed if not name.startswith("llvm.")} - {*_LIBM.split(), "memcmp"}
    if foreign:
        raise ValueError(f"the compiled step needs {', '.join(sorted(foreign))}, which libm does not have")
    if target == own_target() == "x86-64":
        module = _for_valgrind(module, machine)
    return machine.emit_object(module)


def _module(call: Bound, name: str, interface: ir.Module) -> binding.ModuleRef:
    compiled = entry(call.function).overloads[call.signature]
    module = compiled.library._get_module_for_linking().clone()
    function = module.get_function(compiled.fndesc.llvm_func_name)
    function.name, function.linkage = name, "external"
    module.triple, module.data_layout = interface.triple, interface.data_layout
    return module


def _for_valgrind(module: binding.ModuleRef, machine: binding.TargetMachine) -> binding.ModuleRef:
    """The same code, without the short encoding of vmovq between registers, on which valgrind 3.19 dies."""
    binding.initialize_native_asmparser()
    text = re.sub(r"\tvmovq\t(?=%xmm\d+, %xmm)", "\t{vex3} vmovq\t", machine.emit_assembly(module))
    quoted = text.translate({ord(sign): f"\\{ord(sign):02X}" for sign in '\\"\n'})
    return binding.parse_assembly(f'target triple = "{machine.triple}"\nmodule asm "{quoted}"')


def _machine(target: str) -> binding.TargetMachine:
    if target not in TARGETS:
        raise ValueError(f"target must be one of {', '.join(TARGETS)}, not {target!r}")
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    cpu = {"x86-64": "x86-64-v3", "aarch64": "generic"}.get(target, target)
    triple = f"{'aarch64' if target == 'aarch64' else 'x86_64'}-unknown-linux-gnu"
    return binding.Target.from_triple(triple).create_target_machine(
        cpu, opt=3, reloc="pic", codemodel="default"
    )


def static_library(name: str, code: bytes, symbols: Sequence[str]) -> bytes:
    """An `ar` archive of one object file, with the index of its `symbols` that linkers ask for."""

    def member(title: str, data: bytes) -> bytes:
        header = f"{title:<16}{0:<12}{0:<6}{0:<6}{644:<8}{len(data):<10}`\n"
        return header.encode() + data + b"\n" * (len(data) % 2)

    def index(offset: int) -> bytes:
        offsets = struct.pack(f">{len(symbols) + 1}I", len(symbols), *[offset] * len(symbols))
        return member("/", offsets + "".join(f"{symbol}\0" for symbol in symbols).encode())

    magic = b"!<arch>\n"
    return magic + index(len(magic + index(0))) + member(f"{name}/", code)
