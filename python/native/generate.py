#!/usr/bin/env python3
"""Writes the bindings of devbuf's headers as C, which the compiler then holds against them.

usage: generate.py HEADER OUTPUT DEPFILE

Each function, struct and constant becomes a member of the module, less its prefix. bindings.h says
how values are converted. What has a type that is not known here is left out.
"""

import re
import sys
from pathlib import Path

SCALARS = {
    "bool": "KIND_BOOL",
    "double": "KIND_DOUBLE",
    "int": "KIND_SIGNED",
    "int64_t": "KIND_SIGNED",
    "unsigned": "KIND_UNSIGNED",
    "uint32_t": "KIND_UNSIGNED",
    "uint64_t": "KIND_UNSIGNED",
    "size_t": "KIND_UNSIGNED",
}
MODULE = "PyObject *Py_UNUSED(module)"
FUNCTION = re.compile(r"DEVBUF_(?:API|INLINE) ([\w *]+?)(devbuf_\w+)\(([^()]*)\)")
DEFINITION = re.compile(r"typedef (struct|enum) (\w+) \{([^{}]*)\} \2;")
INCLUDE = re.compile(r"#include <devbuf/(.*)>")
OPAQUE = re.compile(r"typedef struct (\w+) \1;")


def short(name: str) -> str:
    return name[len("devbuf_") :]


def split(declaration: str) -> tuple[str, str]:
    """The type and the name of a declaration, such as `const char *name`."""
    name = re.findall(r"\w+", declaration)[-1]
    return declaration[: declaration.rindex(name)].strip(), name


class Bindings:
    def __init__(self, text: str) -> None:
        self.lines: list[str] = []
        self.methods: list[str] = []
        self.constants = re.findall(r"#define (DEVBUF_\w+) \d+\n", text)
        self.opaque = {"void", *OPAQUE.findall(text)}
        self.scalars: set[str] = set()
        self.structs: set[str] = set()
        text = " ".join(text.split())
        for name, kind in SCALARS.items():
            self.add_scalar(name, kind)
        for keyword, name, body in DEFINITION.findall(text):
            if keyword == "struct":
                self.add_struct(name, body)
            else:
                self.add_scalar(name, "KIND_SIGNED")
                self.constants += re.findall(r"DEVBUF_\w+", body)
        for result, name, parameters in FUNCTION.findall(text):
            listed = [] if parameters == "void" else [split(p) for p in parameters.split(",")]
            self.add_function(result.strip(), name, [spelled for spelled, _ in listed])

    def describe(self, spelled: str) -> str | None:
        """An expression for the c_type of a type."""
        if spelled in self.scalars | self.structs:
            return f"&type_{spelled}"
        if not spelled.endswith("*"):
            return None
        target = spelled[:-1].strip().removesuffix("const").strip()
        if target == "const char":
            return "&type_text"
        bare = target if "*" in target else target.removeprefix("const ")
        if bare in self.opaque:
            return "&type_address"
        element = "NULL" if bare == "char" else self.describe(bare)
        return element and f"&(const c_type){{KIND_POINTER, sizeof(void *), {element}}}"

    def add_scalar(self, name: str, kind: str) -> None:
        self.scalars.add(name)
        self.lines.append(f"const c_type type_{name} = {{{kind}, sizeof({name})}};")

    def describe_member(self, struct: str, base: str, declarator: str) -> str | None:
        name, *extents = declarator.split("[")
        spelled, name = split(f"{base} {name}")
        described = self.describe(spelled)
        if "*" in spelled and described != "&type_text":
            described = "&type_address"
        size = f"sizeof((({struct} *)0)->{name})"
        if extents and spelled == "char":
            described = f"&(const c_type){{KIND_CHARACTERS, {size}}}"
        elif extents and described:
            described = f"&(const c_type){{KIND_ARRAY, {size}, {described}}}"
        if not described or len(extents) > 1 or name == "reserved":
            return None
        return f'{{"{name}", offsetof({struct}, {name}), {described}}},'

    def add_struct(self, name: str, body: str) -> None:
        self.lines.append(f"static const c_member members_{name}[] = {{")
        for base, declarators in re.findall(r" *((?:const )?\w+) ([^;]+);", body):
            members = (self.describe_member(name, base, d) for d in declarators.split(","))
            self.lines += filter(None, members)
        self.structs.add(name)
        self.lines += [
            "{NULL}};",
            f"const c_type type_{name} = "
            f'{{KIND_STRUCT, sizeof({name}), NULL, "{name}", members_{name}}};',
            f"static PyObject *py_{name}({MODULE}, PyObject *args, PyObject *members) {{",
            f"  return make_struct(&type_{name}, args, members);",
            "}",
        ]
        self.methods.append(f'{{"{short(name)}", METHOD(py_{name}), METH_VARARGS | METH_KEYWORDS}}')

    def is_output(self, spelled: str) -> bool:
        """A pointer to a scalar or a pointer that the function writes."""
        return spelled.endswith("**") or spelled in {f"{name} *" for name in self.scalars}

    def add_function(self, result: str, name: str, parameters: list[str]) -> None:
        checked = result == "devbuf_status"
        returned = "void" if checked else result
        arguments = [f"a{i}" for i in range(len(parameters))]
        if checked and parameters and self.is_output(parameters[-1]):
            *parameters, output = parameters
            returned, arguments[-1] = output[:-1].strip(), "result"
        types = [self.describe(spelled) for spelled in parameters]
        given = self.describe(returned)
        if returned.endswith("*") and not returned.startswith("const"):
            given = "&type_address"
        if (
            None in types
            or not (given or returned == "void")
            or any(map(self.is_output, parameters))
        ):
            return
        if returned == "void":
            declared, value = "", "Py_NewRef(Py_None)"
        else:
            # Two, for the calls that write a complex number.
            declared, value = f"{returned} result[2] = {{0}};", f"to_python({given}, result)"
        target = "status = " if checked else "" if returned == "void" else "*result = "
        call = f"{target}{name}({', '.join(arguments)});"
        if result not in self.structs or "&type_address" in types:  # the rest only build a value
            call = f"Py_BEGIN_ALLOW_THREADS {call} Py_END_ALLOW_THREADS"
        listed = "".join(f"{{{described}, &a{i}}}, " for i, described in enumerate(types))
        self.lines += [
            f"static PyObject *py_{name}({MODULE}, PyObject *const *args, Py_ssize_t count) {{",
            *(f"  {spelled} a{i};" for i, spelled in enumerate(parameters)),
            f"  {declared} devbuf_status status = DEVBUF_OK;",
            "  PyObject *kept = NULL;",
            f"  if (!take_arguments(args, count, (c_value[]){{{listed}{{NULL}}}}, &kept))",
            "    return NULL;",
            f"  {call}",
            f"  PyObject *value = status ? raise_status(status) : {value};",
            "  Py_XDECREF(kept);",
            "  return value;",
            "}",
        ]
        self.methods.append(f'{{"{short(name)}", METHOD(py_{name}), METH_FASTCALL}}')

    def __str__(self) -> str:
        methods = "".join(f"{method},\n" for method in self.methods)
        constants = "".join(f'{{"{short(name)}", {name}}},\n' for name in self.constants)
        tables = [
            f"PyMethodDef bound_functions[] = {{\n{methods}{{NULL}}}};",
            f"const c_constant bound_constants[] = {{\n{constants}{{NULL}}}};\n",
        ]
        return "\n".join(self.lines + tables)


def with_includes(header: Path, read: list[Path]) -> str:
    """The text of a header, with devbuf's own headers in place of the lines that include them."""
    if header in read:
        return ""
    read.append(header)
    text = header.read_text(encoding="utf-8")
    text = re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)
    return INCLUDE.sub(lambda line: with_includes(header.parent / line[1], read), text)


if __name__ == "__main__":
    top, output, depfile = map(Path, sys.argv[1:])
    headers: list[Path] = []
    bindings = Bindings(with_includes(top, headers))
    output.write_text(f'#include "bindings.h"\n#include <devbuf/{top.name}>\n{bindings}')
    names = " ".join(str(header).replace(" ", "\\ ") for header in headers)
    depfile.write_text(f"{output}: {names}\n", encoding="utf-8")
