#!/usr/bin/env python3
"""Compiles the optimised LLVM IR of an AMD GPU into an x86-64 object for the simulator.

The instructions stay as they are. Address spaces become one, each AMD intrinsic becomes a call of
a function in gpu/, and a table describes the kernels to the runtime (see gpu/gpu.hpp).
"""

import argparse
import itertools
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

# The intrinsics at which lanes wait for each other. They gain a first argument that tells each
# call from the others.
MEETINGS = r"s\.barrier|ds\.bpermute|readlane|readfirstlane|update\.dpp|permlanex16|icmp|exec"

# Pointers to shared and private memory have 32 bits on the GPU, and 64 here.
NARROW_POINTER = r"(inttoptr .* to|load|store) ptr addrspace\([35]\)[ ,\n)]"

TYPE_SUFFIXES = {"half": "f16", "float": "f32", "double": "f64"}
SCALAR_OR_VECTOR = r"<[^>]*>|\w+"


@dataclass
class Parameter:
    type: str
    alignment: str  # a constant
    by_reference: bool


@dataclass
class Kernel:
    name: str
    parameters: list[Parameter]
    max_threads: int
    shared_arrays: dict[str, str]  # the type of each


def edit(pattern: str, replacement: str, ir: str) -> str:
    return re.sub(pattern, replacement, ir, flags=re.M)


def size_of(kind: str) -> str:
    return f"i64 ptrtoint (ptr getelementptr ({kind}, ptr null, i32 1) to i64)"


def split_list(text: str) -> list[str]:
    """Splits at the commas that are outside of brackets and quotes."""
    items, depth = [""], 0
    for token in re.findall(r'"[^"]*"|.', text):
        depth += (token in "([{<") - (token in ")]}>")
        if token == "," and not depth:
            items.append("")
        else:
            items[-1] += token
    return [item.strip() for item in items if item]


def parse_parameter(text: str) -> Parameter:
    if aggregate := re.search(r"byref\((.*)\) align (\d+)", text):
        return Parameter(aggregate[1], f"i64 {aggregate[2]}", True)
    kind = re.findall(SCALAR_OR_VECTOR, text)[0]
    return Parameter(kind, size_of(kind), False)


def find_kernels(ir: str) -> list[Kernel]:
    shared = dict(re.findall(r"^(@\S+) = .*addrspace\(3\) global (.*) undef", ir, re.M))
    limits = dict(re.findall(r'^attributes (#\d+) .*flat-work-group-size"="\d+,(\d+)"', ir, re.M))
    definition = r"^define .*amdgpu_kernel void @(\w+)\((.*)\) [^()\n]*(#\d+).*\n((?:[^}].*\n|\n)*)"
    return [
        Kernel(
            name,
            [parse_parameter(text) for text in split_list(parameters)],
            int(limits[attributes]),
            {array: shared[array] for array in re.findall(r"@[\w.$]+", body) if array in shared},
        )
        for name, parameters, attributes, body in re.findall(definition, ir, re.M)
    ]


def merge_address_spaces(ir: str) -> str:
    if narrow := re.search(NARROW_POINTER, ir):
        sys.exit(f"a 32-bit pointer in memory or in an integer is not simulated: {narrow[0]}")
    for array in re.findall(r"^(@\S+) = external .*addrspace\(3\) global", ir, re.M):
        ir = edit(rf"^{re.escape(array)} = .*\n", "", ir)
        ir = edit(rf"{re.escape(array)}\b", "@sim_dynamic_shared", ir)
    ir = edit(r",? addrspace\(\d\)", "", ir).replace("addrspacecast", "bitcast")
    ir = re.sub(r"@llvm\.[\w.]+", lambda name: edit(r"\.p\d\b", ".p0", name[0]), ir)
    return ir + "@sim_dynamic_shared = external global i8\n"


def drop_gpu_details(ir: str, sanitize: bool) -> str:
    ir = edit(r"^target .*\n", "", ir)
    attributes = "nounwind sanitize_address" if sanitize else "nounwind"
    ir = edit(r"^(attributes #\d+) = .*", rf"\1 = {{ {attributes} }}", ir)
    # One thread runs all lanes, so memory is always in order.
    ir = edit(r'^ +fence .*\n| syncscope\("[^"]*"\)', "", ir)
    # An empty asm pins a value to a vector register.
    ir = edit(r'(asm (?:sideeffect )?"", )"=v,0"', r'\1"=r,0"', ir)
    # Nothing is exported, so the files of a library cannot clash.
    ir = edit(r"^\$.*\n|,? comdat(\([^)]*\))?| externally_initialized", "", ir)
    linkage = r"(?:(?:internal|private|linkonce_odr|weak_odr|weak|hidden|protected|dso_local) )*"
    ir = edit(rf"^define {linkage}(amdgpu_kernel )?", "define internal ", ir)
    ir = edit(rf"^(@\S+ = )(?!external|appending){linkage}", r"\1internal ", ir)
    return edit(r" byref\((\"[^\"]*\"|[^)])*\)", "", ir)


def call_simulator(ir: str) -> str:
    """Turns each of AMD's intrinsics into a call of the function amdgcn_NAME."""
    ir = edit(r"^declare .*@llvm\.read_register.*\n", "", ir)
    for node, register in re.findall(r'^(!\d+) = !\{!"(exec\w*)"\}', ir, re.M):
        ir = edit(
            rf"@llvm\.read_register\.\w+\(metadata {node}\)", f"@llvm.amdgcn.{register}()", ir
        )
        ir += f"declare {'i64' if register == 'exec' else 'i32'} @llvm.amdgcn.{register}()\n"
    ir = ir.replace("@llvm.canonicalize.", "@llvm.amdgcn.canonicalize.")

    sites = itertools.count(1)

    def add_site(call: re.Match[str]) -> str:
        site = "i32" if call[1].startswith("declare") else f"i32 {next(sites)}"
        return f"{call[1]}({site}{call[2] or ', '}"

    ir = re.sub(rf"^(.*@llvm\.amdgcn\.(?:{MEETINGS})[\w.]*)\((\)?)", add_site, ir, flags=re.M)
    ir = re.sub(r"@llvm\.(amdgcn[\w.]+)", lambda name: "@" + name[1].replace(".", "_"), ir)
    return re.sub(r"^declare .*@amdgcn_.*", lambda d: d[0].replace(" immarg", ""), ir, flags=re.M)


def saturate_conversions(ir: str) -> str:
    """Out of range, a GPU converts a float to the nearest integer that fits, and x86 does not."""
    declarations = []

    def suffix(kind: str) -> str:
        *lanes, scalar = kind.strip("<>").split(" x ")
        return "".join(f"v{count}" for count in lanes) + TYPE_SUFFIXES.get(scalar, scalar)

    def saturated(conversion: re.Match[str]) -> str:
        operation, source, value, target = conversion.groups()
        function = f"{target} @llvm.{operation}.sat.{suffix(target)}.{suffix(source)}"
        declarations.append(f"declare {function}({source})\n")
        return f"= call {function}({source} {value})"

    pattern = rf"= (fpto[su]i) ({SCALAR_OR_VECTOR}) (\S+) to ({SCALAR_OR_VECTOR})"
    return re.sub(pattern, saturated, ir) + "".join(declarations)


def declare_once(ir: str) -> str:
    """Intrinsics that differed only in an address space now have one name."""
    declaration = r"^(declare .*?(@[^(]+).*)\n"
    by_name = {name: line for line, name in re.findall(declaration, ir, re.M)}
    return edit(declaration, "", ir) + "".join(f"{line}\n" for line in by_name.values())


def entry_point(kernel: Kernel) -> str:
    """A function that takes an array of pointers to the kernel's arguments, and calls it."""
    lines, arguments = [f"define internal void @enter.{kernel.name}(ptr %all) {{"], []
    for i, parameter in enumerate(kernel.parameters):
        lines.append(f"%slot{i} = getelementptr ptr, ptr %all, i32 {i}")
        lines.append(f"%pointer{i} = load ptr, ptr %slot{i}")
        if parameter.by_reference:
            arguments.append(f"ptr %pointer{i}")
        else:
            lines.append(f"%value{i} = load {parameter.type}, ptr %pointer{i}")
            arguments.append(f"{parameter.type} %value{i}")
    lines += [f"call void @{kernel.name}({', '.join(arguments)})", "ret void", "}\n"]
    return "\n".join(lines)


def code_object(kernels: list[Kernel], wave_size: int) -> str:
    """The CodeObject of gpu/gpu.hpp, and a constructor that hands it to the runtime."""
    parts = [entry_point(kernel) for kernel in kernels]

    def constant(definition: str) -> str:
        parts.append(f"@table.{len(parts)} = private constant {definition}\n")
        return f"ptr @table.{len(parts) - 1}"

    def record(fields: list[str]) -> str:
        return f"{{{', '.join(field.split()[0] for field in fields)}}} {{{', '.join(fields)}}}"

    def array(rows: list[list[str]]) -> list[str]:
        """A pointer and a count. Every field has eight bytes, so the rows can run together."""
        return [constant(record([field for row in rows for field in row])), f"i64 {len(rows)}"]

    def describe(kernel: Kernel) -> list[str]:
        return [
            constant(f'[{len(kernel.name) + 1} x i8] c"{kernel.name}\\00"'),
            f"ptr @enter.{kernel.name}",
            f"i64 {wave_size}",
            f"i64 {kernel.max_threads}",
            *array([[size_of(p.type), p.alignment] for p in kernel.parameters]),
            *array([[f"ptr {name}", size_of(kind)] for name, kind in kernel.shared_arrays.items()]),
        ]

    table = constant(record(array([describe(kernel) for kernel in kernels])))
    constructor = "{i32, ptr, ptr}"
    return "".join(parts) + (
        "declare void @sim_add_code_object(ptr)\n"
        f"define internal void @enrol() {{\ncall void @sim_add_code_object({table})\nret void\n}}\n"
        f"@llvm.global_ctors = appending global [1 x {constructor}] "
        f"[{constructor} {{i32 65535, ptr @enrol, ptr null}}]\n"
    )


# Without the layout, opt would align an i64 to four bytes, and ASan would misjudge a struct's size.
HOST_TARGET = """\
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"
"""


def retarget(ir: str, sanitize: bool) -> str:
    table = code_object(find_kernels(ir), 64 if '"target-cpu"="gfx9' in ir else 32)
    ir = drop_gpu_details(merge_address_spaces(ir), sanitize)
    ir = declare_once(saturate_conversions(call_simulator(ir)))
    return HOST_TARGET + ir + table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--opt", required=True, help="LLVM 15's opt")
    parser.add_argument("--llc", required=True, help="LLVM 15's llc")
    parser.add_argument("--asan", action="store_true", help="check every access")
    parser.add_argument("input", type=Path)
    parser.add_argument("output")
    options = parser.parse_args()

    code = retarget(options.input.read_text(), options.asan).encode()
    if options.asan:
        instrument = [options.opt, "-passes=asan-module", "-asan-use-after-return=never"]
        code = subprocess.check_output(instrument, input=code)
    machine = ["-mcpu=x86-64-v3", "-fp-contract=on", "-relocation-model=pic", "-filetype=obj"]
    subprocess.run([options.llc, "-O1", *machine, "-o", options.output], input=code, check=True)


if __name__ == "__main__":
    main()
