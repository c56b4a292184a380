"""NumPy and the safetensors package open what devbuf writes, and devbuf opens what they write."""

import itertools
import json
import unittest
from pathlib import Path
from typing import Any

from case import Case

import ml_dtypes
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

NUMPY_TYPES = "f2 f4 f8 i1 i2 i4 i8 u1 u2 u4 u8 b1 c8 c16".split()
SHAPES = [(), (0,), (2, 0, 3), (5,), (3, 1, 4), (2, 3, 1, 2, 1, 2, 3, 2)]
NARROW_TYPES = {
    "bfloat16": "BF16",
    "float8_e5m2": "F8_E5M2",
    "float8_e4m3fn": "F8_E4M3",
    "float8_e5m2fnuz": "F8_E5M2FNUZ",
    "float8_e4m3fnuz": "F8_E4M3FNUZ",
    "float8_e8m0fnu": "F8_E8M0",
}


def random_array(code: str, shape: tuple[int, ...]) -> NDArray[Any]:
    size = int(np.prod(shape)) * np.dtype(code).itemsize
    raw = np.random.default_rng(1).integers(0, 2 if code == "b1" else 256, size, np.uint8)
    return raw.view(code).reshape(shape)


def raw_tensor(path: str) -> Any:
    ((_, tensor),) = safetensors.deserialize(Path(path).read_bytes())
    return tensor


class RoundTrips(Case):
    def assert_identical(self, got: NDArray[Any], want: NDArray[Any]) -> None:
        self.assertEqual((got.dtype, got.shape), (want.dtype, want.shape))
        self.assertTrue(got.tobytes() == want.tobytes())

    def test_npy_of_every_type_shape_order_and_version_keeps_its_bits(self) -> None:
        write_array: Any = np.lib.format.write_array
        styles = itertools.cycle(itertools.product((False, True), "<>", (1, 2, 3)))
        for code, shape in itertools.product(NUMPY_TYPES, SHAPES + SHAPES[-1:]):
            fortran, ends, version = next(styles)
            with self.subTest(code=code, shape=shape, fortran=fortran, ends=ends):
                want = random_array(code, shape)
                saved = want.byteswap().view(ends + code) if ends == ">" else want
                with open("a.npy", "wb") as stream:
                    ordered = saved.copy("F" if fortran else "C")
                    write_array(stream, ordered, (version, 0))
                self.devbuf("convert a.npy -o b.npy")
                self.assert_identical(np.load("b.npy"), want)

    def test_fortran_order_larger_than_a_chunk_is_the_same_tensor(self) -> None:
        for shape in [(1500, 1700), (3, 700001), (700001, 3), (130, 140, 150)]:
            with self.subTest(shape=shape):
                want = np.random.default_rng(2).standard_normal(shape, np.float32)
                np.save("c.npy", want)
                np.save("f.npy", np.asfortranarray(want.astype(">f4")))
                self.devbuf("convert f.npy -o f.npy.npy")
                self.assert_identical(np.load("f.npy.npy"), want)
                self.devbuf("diff c.npy f.npy --bits")
                first, second = self.devbuf("digest c.npy f.npy").splitlines()
                self.assertEqual(first.split()[0], second.split()[0])

    def test_many_tensors_keep_their_names_bits_and_metadata(self) -> None:
        kinds = itertools.product(NUMPY_TYPES[:-1], SHAPES)
        want = {f"größe/{code} {shape}": random_array(code, shape) for code, shape in kinds}
        safetensors.numpy.save_file(want, "a.safetensors", metadata={"format": "np ☃"})
        self.devbuf("convert a.safetensors -o b.safetensors")
        got = safetensors.numpy.load_file("b.safetensors")
        self.assertEqual(got.keys(), want.keys())
        for name in want:
            self.assert_identical(got[name], want[name])
            self.assertTrue(got[name].flags.aligned)
        with safetensors.safe_open("b.safetensors", "np") as file:
            self.assertEqual(file.metadata(), {"format": "np ☃"})

    def test_narrow_floats_mean_what_they_mean_to_ml_dtypes(self) -> None:
        for name, dtype in NARROW_TYPES.items():
            with self.subTest(name):
                codes = np.arange(1 << 16, dtype=np.uint16).view(getattr(ml_dtypes, name))
                want = codes.astype(np.float32)
                safetensors.numpy.save_file({"x": codes}, "a.safetensors")
                self.devbuf("convert a.safetensors --dtype f32 -o a.npy")
                np.testing.assert_array_equal(np.load("a.npy"), want)
                self.devbuf(f"convert a.npy --dtype {name} -o b.safetensors")
                tensor = raw_tensor("b.safetensors")
                self.assertEqual(tensor["dtype"], dtype)
                got = np.frombuffer(tensor["data"], codes.dtype).astype(np.float32)
                np.testing.assert_array_equal(got, want)

    def test_sub_byte_tensors_are_packed_lowest_bit_first(self) -> None:
        cases: list[tuple[str, list[float], str, list[int], bytes]] = [
            ("e2m1", [0.5, 1, -6, 0], "F4", [4], b"\x21\x0f"),
            ("e2m1", [0.5, 1, -6], "U8", [2], b"\x21\x0f"),
            ("e2m3", [0.125, 0.25, 0.125, -7.5], "F6_E2M3", [4], b"\x81\x10\xfc"),
            ("s4", [1, -2, 3], "U8", [2], b"\xe1\x03"),
        ]
        for name, values, dtype, shape, data in cases:
            with self.subTest(name):
                np.save("a.npy", values)
                self.devbuf(f"convert a.npy --dtype {name} -o a.safetensors")
                want = {"dtype": dtype, "shape": shape, "data": data}
                self.assertEqual(raw_tensor("a.safetensors"), want)
                self.devbuf("diff a.safetensors a.npy")

    def test_a_type_without_a_name_is_bytes_with_metadata(self) -> None:
        want = random_array("c16", (2, 3))
        np.save("a.npy", want)
        self.devbuf("convert a.npy -o a.safetensors")
        with safetensors.safe_open("a.safetensors", "np") as file:
            truth = json.loads(file.metadata()["devbuf.tensor.tensor"])
            self.assertEqual(truth, {"type": "cf64", "shape": [2, 3]})
            self.assertEqual(file.get_tensor("tensor").tobytes(), want.tobytes())

    def test_numpy_reads_csv_back_exactly(self) -> None:
        for code in ["f2", "f4", "f8", "i8", "u8", "c8"]:
            with self.subTest(code):
                want = random_array(code, (3, 5, 70))
                np.save("a.npy", np.asfortranarray(want))
                self.devbuf("convert a.npy -o a.csv")
                got = np.loadtxt("a.csv", code, delimiter=",")
                np.testing.assert_array_equal(got, want.reshape(15, 70))

    def test_what_numpy_saves_and_devbuf_cannot_read_is_explained(self) -> None:
        cases: list[tuple[Any, str]] = [
            (np.zeros(2, ml_dtypes.bfloat16), "ml_dtypes"),
            (np.zeros(2, [("x", "f4")]), "structured"),
            ({"a": 1}, "pickled"),
        ]
        for array, complaint in cases:
            np.save("a.npy", array)
            self.assertIn(complaint, self.devbuf("show a.npy", status=2))


unittest.main()
