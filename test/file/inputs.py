"""The files that people have give the results of a clean .npy, and damaged ones are refused."""

import io
import itertools
import json
import os
import struct
import subprocess
import sys
import unittest
import zipfile
from pathlib import Path
from typing import Any
from unittest import mock

from case import COMMAND, Case

import ml_dtypes
import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

SAVERS: list[Any] = [np.savez, np.savez_compressed]
MIB = 1 << 20


def values(*shape: int, dtype: Any = np.float32) -> NDArray[Any]:
    return np.asarray(np.random.default_rng(1).integers(1, 99, shape)).astype(dtype)


def npy_bytes(array: NDArray[Any]) -> bytes:
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def zipped(members: dict[str, bytes], method: int = zipfile.ZIP_DEFLATED) -> bytes:
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return stream.getvalue()


class Inputs(Case):
    def digests(self, words: str) -> list[str]:
        return [line.split()[0] for line in self.devbuf(f"digest {words}").splitlines()]

    def assert_same_everywhere(self, path: str, clean: str, options: str = "") -> None:
        self.assertEqual(self.digests(f"{path} {options}"), self.digests(clean))
        shown = [self.devbuf(f"show {x}").split(": ", 1)[1] for x in (f"{path} {options}", clean)]
        self.assertEqual(*shown)
        self.devbuf(f"diff --bits {path} {clean} {options}")
        self.devbuf(f"convert {path} {options.replace('--dtype', '--from')} -o out.safetensors")
        self.assertEqual(self.digests("out.safetensors"), self.digests(clean))


class Archives(Inputs):
    def test_every_member_is_what_numpy_saved(self) -> None:
        arrays: Any = {
            "plain": values(3, 4),
            "fortran": np.asfortranarray(values(3, 4, 5, dtype="f2")),
            "big-endian": values(7, dtype=">c16"),
            "scalar": values(dtype="i8"),
            "empty": values(2, 0),
            "größe/a.npy": values(5) > 50,
        }
        for number, array in enumerate(arrays.values()):
            np.save(f"{number}.npy", array)
        want = self.digests(" ".join(f"{number}.npy" for number in range(len(arrays))))
        for save, zip64_from in itertools.product(SAVERS, (0, 1 << 31)):
            with self.subTest(save=save, zip64_from=zip64_from):
                with mock.patch("zipfile.ZIP64_LIMIT", zip64_from):
                    save("a.npz", **arrays)
                self.assertEqual(b"PK\6\6" in Path("a.npz").read_bytes(), zip64_from == 0)
                self.assertEqual(self.digests("a.npz"), want)
                self.assert_same_everywhere("a.npz", "1.npy", "--tensor fortran")
                self.devbuf("convert a.npz -o a.safetensors")
                self.assertEqual([r["name"] for r in self.diff("a.npz a.safetensors")], [*arrays])

    def test_large_members_are_read_in_any_order(self) -> None:
        want = np.tile(values(50, 1700), (60, 1))
        np.save("want.npy", want)
        got = np.asfortranarray(want)
        got[2999, 3] = 0
        os.mkdir("tmp")
        for save in SAVERS:
            save("a.npz", got)
            save("b.npz", want)
            with mock.patch.dict(os.environ, TMPDIR="tmp"):
                (result,) = self.diff("a.npz b.npz", status=1)
            self.assertEqual((result["mismatches"], result["first"]), (1, [2999, 3]))
            self.assertEqual(os.listdir("tmp"), [])
            with mock.patch.dict(os.environ, TMPDIR="absent"):
                self.assert_same_everywhere("b.npz", "want.npy")
                if save is np.savez:
                    self.diff("a.npz b.npz", status=1)
                else:
                    self.assertIn("room in TMPDIR", self.devbuf("diff a.npz b.npz", status=2))

    def test_a_large_member_is_streamed(self) -> None:
        # A child's peak starts from its parent's, so a small process must be the parent.
        script = (
            "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
            "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
        )
        peaks = []
        for count in [MIB, 16 * MIB]:
            np.savez_compressed("a.npz", np.broadcast_to(np.float64(1), count))
            words = [sys.executable, "-c", script, COMMAND, "digest", "a.npz"]
            peaks.append(int(subprocess.check_output(words).split()[-1]) << 10)
        self.assertLess(peaks[1] - peaks[0], 32 * MIB)

    def test_members_that_are_no_tensors_are_named_and_must_still_be_alike(self) -> None:
        others: Any = {
            "text": np.array(["a"]),
            "object": np.array([{}]),
            "record": np.zeros(1, "f4,f4"),
        }
        for name in ["a.npz", "b.npz"]:
            np.savez(name, x=values(3), **others)
        for words in ["digest a.npz", "convert a.npz -o x.npy", "diff a.npz b.npz"]:
            done = self.attempt(words)
            self.assertEqual(done.returncode, 0)
            self.assertRegex(done.stderr.decode(), '(?s)"text" is skipped.*pickled.*structured')
        self.assertIn("devbuf.skipped.object = ", self.devbuf("show a.npz"))
        self.assertIn("pickled", self.devbuf("diff a.npz b.npz --tensor object", status=2))
        np.savez("b.npz", x=values(3), text=np.array(["b"]), object=others["object"])
        done = self.attempt("diff a.npz b.npz")
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stdout.decode(), "(?s)text.*bytes differ.*record.*missing from b")
        np.savez("c.npz", text=others["text"])
        self.assertIn("no array that devbuf reads", self.devbuf("show c.npz", status=2))

    def test_archives_in_directories_are_compared_by_value(self) -> None:
        for run, save in zip("xy", SAVERS):
            os.mkdir(run)
            save(f"{run}/a.npz", values(3))
        self.assertIn("x/a.npz:arr_0: pass", self.devbuf("diff x y"))

    def test_a_flipped_bit_is_found_in_any_order_of_reading(self) -> None:
        array = values(1100, 1100, dtype="f8")
        np.save("fortran.npy", np.asfortranarray(array))
        data = bytearray(zipped({"a.npy": npy_bytes(array)}, zipfile.ZIP_STORED))
        data[5000] ^= 1
        Path("a.npz").write_bytes(data)
        for words in ["digest a.npz", "diff fortran.npy a.npz", "convert a.npz -o out.npy"]:
            self.assertIn("a checksum does not match", self.devbuf(words, status=2))
        self.assertFalse(Path("out.npy").exists())

    def test_damaged_and_oversized_archives_are_refused(self) -> None:
        member = npy_bytes(values(1000))
        good = zipped({"a.npy": member})

        def patched(data: bytes, mark: bytes, offset: int, form: str, value: int) -> bytes:
            changed = bytearray(data)
            struct.pack_into(form, changed, data.rindex(mark) + offset, value)
            return bytes(changed)

        def claiming(data: bytes, size: int) -> bytes:
            return patched(zipped({"a.npy": data}), b"PK\1\2", 24, "<I", size)

        with mock.patch("zipfile.ZIP64_LIMIT", 0):
            wide = zipped({"a.npy": member})
        start, end = good.index(b"PK\1\2"), good.index(b"PK\5\6")
        sizes = struct.pack("<4xHHIIH", 9, 9, 9 * (end - start), start, 0)
        overlapping = good[:start] + good[start:end] * 9 + b"PK\5\6" + sizes
        cases = [
            (good[:-30], "truncated"),
            (b"some text", "no zip archive"),
            (patched(good, b"PK\1\2", 16, "<I", 0), "checksum"),
            (good[:60] + bytes(50) + good[110:], "damaged|malformed"),
            (patched(good, b"PK\1\2", 8, "<H", 1), "encrypted"),
            (claiming(member, 4000 * MIB), "claims 4194304000 bytes"),
            (claiming(member + bytes(MIB), len(member)), "longer than it claims"),
            (claiming(member[:-8], len(member)), "shorter than it claims|checksum"),
            (zipped({"a.npy": member + bytes(MIB)}), "too long"),
            (zipped({"a.npy": member[:20]}), "truncated"),
            (zipped({"a.npy": member}, zipfile.ZIP_BZIP2), "only deflate"),
            (overlapping, "claim more than it holds"),
            (patched(wide, b"PK\6\6", 32, "<Q", 1 << 40), "the limits are"),
            (patched(wide, b"PK\6\6", 40, "<Q", 1 << 40), "the limits are"),
            (patched(good, b"PK\5\6", 12, "<I", 1 << 30), "the limits are"),
        ]
        for number, (data, complaint) in enumerate(cases):
            with self.subTest(number):
                Path("a.npz").write_bytes(data)
                self.assertRegex(self.devbuf("digest a.npz", status=2), f"a.npz: .*({complaint})")


class Untyped(Inputs):
    def test_a_raw_dump_of_any_name_takes_the_options_or_the_other_file(self) -> None:
        want = values(3, 4, dtype="f2")
        np.save("want.npy", np.asfortranarray(want))
        for name in ["a.bin", "a", "a.f16.out", "raw.npy"]:
            want.tofile(name)
            self.assert_same_everywhere(name, "want.npy", "--dtype f16 --shape 3x4")
            self.devbuf(f"diff {name} want.npy")
            self.devbuf(f"diff want.npy {name}")
        self.devbuf("diff a a.bin --dtype f16 --shape 12")
        want.astype("f8").tofile("wide.bin")
        self.devbuf("diff wide.bin want.npy --dtype f64")
        save_file({"x": want, "y": want + 1}, "two.safetensors")
        self.devbuf("diff a.bin two.safetensors --tensor x")
        self.devbuf("diff a.bin two.safetensors --tensor y", status=1)
        self.assertIn("name one with --tensor", self.devbuf("diff a two.safetensors", status=2))

    def test_a_raw_dump_may_be_empty_packed_or_start_like_another_format(self) -> None:
        cases: list[tuple[bytes, str, Any]] = [
            (b"", "f32", []),
            (b"\xe1\x03", "s4", [1, -2, 3]),
            (b"PK\3\4", "u8", b"PK\3\4"),
        ]
        for data, dtype, want in cases:
            Path("a.bin").write_bytes(data)
            self.devbuf(f"convert a.bin --from {dtype} --shape {len(want)} --dtype s32 -o a.npy")
            self.assertEqual(np.load("a.npy").tolist(), list(want))

    def test_raw_dumps_in_directories_are_compared_by_value_given_a_shape(self) -> None:
        for run, error in [("x", 0.5), ("y", 0)]:
            os.mkdir(run)
            (values(6) + np.float32(error)).tofile(f"{run}/a.bin")
        self.devbuf("diff x y --dtype f32 --shape 6 --atol 0.5")
        self.devbuf("diff x y --dtype f32 --shape 6 --atol 0.4", status=1)

    def test_what_is_missing_wrong_or_unused_is_named(self) -> None:
        values(12).tofile("a.bin")
        np.save("f16.npy", values(12, dtype="f2"))
        np.save("bf16.npy", values(12, dtype=ml_dtypes.bfloat16))
        np.save("fp8.npy", values(12, dtype=ml_dtypes.float8_e4m3fn))
        Path("cut.npy").write_bytes(npy_bytes(values(99))[:48])
        cases = {
            "show a.bin": "with --dtype, and give its shape with --shape",
            "show a.bin --dtype f32": "hold 12 elements of f32; give its shape with --shape",
            "show a.bin --dtype f32 --shape 3x5": "has 60 bytes, and the file has 48",
            "diff a.bin f16.npy": "has 24 bytes, and the file has 48",
            "diff a.bin cut.npy --dtype f32 --shape 12": "truncated",
            "show bf16.npy": "with --dtype: bf16",
            "show bf16.npy --dtype e4m3": "with --dtype: bf16",
            "show fp8.npy --dtype int4": "pads s4 to a byte",
            "diff bf16.npy f16.npy": "with --dtype: bf16",
            "convert fp8.npy --dtype e5m2 -o x.safetensors": "with --from: e4m3, ",
            "convert f16.npy --from bf16 -o x.npy": "no tensor here is bf16",
            "convert f16.npy --shape 3x4 -o x.npy": "--shape is for a raw dump",
            "convert f16.npy -o x.npz": "must end in .npy, .safetensors or .csv",
        }
        for words, complaint in cases.items():
            with self.subTest(words):
                self.assertIn(complaint, self.devbuf(words, status=2))
                self.assertEqual(len(os.listdir()), 5)

    def test_the_types_of_ml_dtypes_come_back_from_numpy_save(self) -> None:
        names = "e5m2 e4m3fn e5m2fnuz e4m3fnuz e8m0fnu".split()
        for name in ["bfloat16"] + [f"float8_{name}" for name in names]:
            with self.subTest(name):
                array = values(3, 4, dtype=getattr(ml_dtypes, name))
                save_file({"x": array}, "clean.safetensors")
                np.save("a.npy", np.asfortranarray(array))
                np.save("f32.npy", array.astype(np.float32))
                self.assert_same_everywhere("a.npy", "clean.safetensors", f"--dtype {name}")
                self.devbuf("diff --bits a.npy clean.safetensors")
                self.devbuf(f"diff f32.npy a.npy --dtype {name}")

    def test_an_archive_may_mix_bf16_and_fp8(self) -> None:
        types = {"a": ml_dtypes.bfloat16, "b": ml_dtypes.float8_e4m3fn, "c": np.float16}
        arrays: Any = {name: values(5, dtype=dtype) for name, dtype in types.items()}
        np.savez("a.npz", **arrays)
        save_file(arrays, "a.safetensors")
        self.assertIn("with --dtype", self.devbuf("digest a.npz", status=2))
        self.assertEqual(len(self.digests("a.npz --tensor c")), 1)
        self.assertCountEqual(self.digests("a.npz --dtype e4m3"), self.digests("a.safetensors"))
        self.assertEqual(len(self.diff("a.npz a.safetensors --bits")), 3)


class Checkpoints(Inputs):
    def write_index(self, weight_map: Any) -> str:
        path = Path("model/model.safetensors.index.json")
        path.write_text(json.dumps({"metadata": {"total_size": 1}, "weight_map": weight_map}))
        return str(path)

    def setUp(self) -> None:
        super().setUp()
        os.mkdir("model")
        self.tensors = {"a": values(3, 4), "b": values(5, dtype="f2"), "c": values(2, dtype="i8")}
        a, b, c = self.tensors.values()
        save_file({"a": a, "c": c}, "model/1.safetensors", metadata={"format": "pt"})
        save_file({"a": a + 1, "b": b}, "blob")
        os.symlink("../blob", "model/2.safetensors")

    def test_an_index_is_one_file_of_the_tensors_that_it_lists(self) -> None:
        index = self.write_index({"b": "2.safetensors", "a": "1.safetensors", "c": "1.safetensors"})
        save_file(self.tensors, "whole.safetensors")
        self.assertEqual(len(self.diff(f"{index} whole.safetensors --bits")), 3)
        np.save("a.npy", self.tensors["a"])
        self.assert_same_everywhere(index, "a.npy", "--tensor a")
        self.devbuf(f"convert {index} -o joined.safetensors")
        np.testing.assert_equal(load_file("joined.safetensors"), self.tensors)
        index = self.write_index({"a": "1.safetensors"})
        self.assertIn("format = pt", self.devbuf(f"show {index}"))

    def test_a_bad_index_is_refused(self) -> None:
        save_file(self.tensors, "outside.safetensors")
        Path("model/cut.safetensors").write_bytes(Path("blob").read_bytes()[:-1])
        cases = [
            ({"a": "../outside.safetensors"}, "not inside"),
            ({"a": "./../outside.safetensors"}, "not inside"),
            ({"a": os.path.abspath("outside.safetensors")}, "not inside"),
            ({"a": "model.safetensors.index.json"}, "not a .safetensors file"),
            ({"a": "pytorch_model.bin"}, "not a .safetensors file"),
            ({"a": "1.safetensors\0"}, "not valid JSON"),
            ({"a": "3.safetensors"}, "model/3.safetensors: cannot open"),
            ({"a": "cut.safetensors"}, "model/cut.safetensors: the file is truncated"),
            ({"a": "1.safetensors", "b": "1.safetensors"}, 'has no tensor called "b"'),
            ({"a": 1}, "not a string"),
            ([], 'no "weight_map"'),
            ({"a": " " * 16 * MIB}, "the limit is"),
        ]
        for weight_map, complaint in cases:
            with self.subTest(complaint):
                index = self.write_index(weight_map)
                self.assertIn(complaint, self.devbuf(f"digest {index}", status=2))


class Names(Case):
    def generated(self, *options: str) -> str:
        self.devbuf("gen -o a.safetensors", *options)
        return self.devbuf("show a.safetensors")

    def test_types_go_by_the_names_that_people_type(self) -> None:
        names = "FP16 fp32 BF16 i32 torch.float16 np.uint8 torch.int F8_E4M3 jnp.bfloat16".split()
        types = "f16 f32 bf16 s32 f16 u8 s32 e4m3 bf16".split()
        for name, dtype in zip(names, types):
            self.assertIn(f": {dtype} [1]", self.generated("--shape=1", "--dtype", name))

    def test_a_doubtful_type_is_never_guessed(self) -> None:
        cases = {
            "fp8": "choose e4m3, e5m2, e4m3fnuz or e5m2fnuz",
            "int": "choose s32 or s64",
            "C64": "choose cf32 or cf64",
            "np.float": "choose f32 or f64",
            "float8_e4m3": "unknown",  # of ml_dtypes, with infinities
            "torch.": "unknown",
            "a.f32": "unknown",
            "fp16 half": "unknown",
        }
        for name, complaint in cases.items():
            self.assertIn(complaint, self.devbuf("gen --shape 1 -o a.npy --dtype", name, status=2))

    def test_shapes_and_patterns_have_several_spellings(self) -> None:
        want = self.generated("--shape=3,4", "--fill=random-bits")
        for shape in ["3x4", "3X4", "3 x 4", "(3, 4)", "[3, 4]"]:
            self.assertEqual(self.generated("--shape", shape, "--fill=RANDOM_bits"), want)
        for shape, shown in [("(3,)", "[3]"), ("()", "[]"), ("0x4", "[0, 4]")]:
            self.assertIn(f"f32 {shown}", self.generated("--shape", shape))
        for shape in ["3x", "x3", "3xx4", "(3", "3 4", "(,)", "("]:
            self.assertIn("--shape takes", self.devbuf("gen -o a.npy --shape", shape, status=2))


unittest.main()
