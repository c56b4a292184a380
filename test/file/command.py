"""The devbuf command as its users meet it."""

import os
import pty
import select
import shutil
import signal
import struct
import subprocess
import time
import unittest
import zlib
from pathlib import Path
from typing import Any

from case import COMMAND, Case

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save_file


def read_png(path: str) -> NDArray[Any]:
    """Gives the colours of a PNG file with a palette, which libpng writes unfiltered."""
    data, at = Path(path).read_bytes(), 8
    parts: dict[bytes, bytes] = {}
    while at < len(data):
        size, kind = struct.unpack_from(">I4s", data, at)
        parts[kind] = parts.get(kind, b"") + struct.unpack_from(f"{size}s", data, at + 8)[0]
        at += size + 12
    width, height, depth = struct.unpack_from(">IIB", parts[b"IHDR"])
    rows = np.frombuffer(zlib.decompress(parts[b"IDAT"]), np.uint8).reshape(height, -1)
    bits = np.unpackbits(rows[:, 1:], axis=1).reshape(height, width, depth)
    indices = bits @ (1 << np.arange(depth)[::-1])
    colours: NDArray[Any] = np.frombuffer(parts[b"PLTE"], np.uint8).reshape(-1, 3)[indices]
    return colours


class Diff(Case):
    def test_the_options_choose_the_rule(self) -> None:
        step = np.nextafter(np.float32(1), np.float32(2))
        cases = [
            ([1, -0.0], [1, 0], "", "pass"),
            ([1, -0.0], [1, 0], "--bits", "fail"),
            ([step], [1], "", "fail"),
            ([step], [1], "--ulp 1", "pass"),
            ([101], [100], "--rtol 0.02", "pass"),
            ([101], [100], "--rtol 0.005 --atol 0.25", "fail"),
            ([101], [100], "--rtol 0.005 --atol 0.75", "pass"),
            ([np.nan, 1], [np.nan, 1], "", "fail"),
            ([np.nan, 1], [np.nan, 1], "--equal-nan", "pass"),
            ([0], [2.5e-6], "--atol 0.01", "inconclusive"),
            ([1, 1], [[1, 1]], "", "fail"),
            ([], [], "", "pass"),
        ]
        for got, want, options, verdict in cases:
            with self.subTest(got=got, want=want, options=options):
                np.save("got.npy", np.array(got, np.float32))
                np.save("want.npy", np.array(want, np.float32))
                (result,) = self.diff(f"got.npy want.npy {options}", status=int(verdict != "pass"))
                self.assertEqual(result["verdict"], verdict)
                self.assertLessEqual({"mismatches", "first", "max_abs_error", "max_ulp"}, {*result})

    def test_errors_in_late_chunks_are_located_and_drawn(self) -> None:
        want = np.random.default_rng(1).integers(1, 99, (2, 1024, 2048)).astype(np.float32)
        got = want.copy()
        got[1, 768, 512] += 0.5
        got[1, 769, 513] += 3
        np.save("want.npy", want)
        for order in (got, np.asfortranarray(got)):
            np.save("got.npy", order)
            (result,) = self.diff("got.npy want.npy --png map.png", status=1)
            self.assertEqual((result["first"], result["worst"]), ([1, 768, 512], [1, 769, 513]))
            self.assertEqual((result["mismatches"], result["max_abs_error"]), (2, 3))
            red = read_png("map.png")[..., 1] < 100
            self.assertEqual(np.argwhere(red[:512])[[0, -1]].tolist(), [[384, 128], [387, 131]])
            self.assertEqual(red[-1].tolist(), [False] * 256 + [True] * 256)

    def test_json_holds_numbers_that_are_huge_or_not_finite(self) -> None:
        np.save("got.npy", np.array([2**64 - 1], np.uint64))
        np.save("want.npy", np.array([0], np.uint64))
        (result,) = self.diff("got.npy want.npy", status=1)
        self.assertEqual((result["max_ulp"], result["first_got"]), (2**64 - 1, 2**64 - 1))
        np.save("got.npy", [np.nan])
        np.save("want.npy", [-np.inf])
        (result,) = self.diff("got.npy want.npy", status=1)
        self.assertEqual((result["first_got"], result["first_want"]), ("nan", "-inf"))

    def test_tensors_are_matched_by_name_unless_each_file_holds_one(self) -> None:
        one, two = np.ones(3), np.full(3, 2.0)
        save_file({"a": one, "b": two, "c": one}, "x.safetensors")
        save_file({"b": two, "a": two, "d": one}, "y.safetensors")
        save_file({"p": two}, "p.safetensors")
        save_file({"q": two}, "q.safetensors")
        results = self.diff("x.safetensors y.safetensors", status=1)
        self.assertEqual(
            {r["name"]: r.get("reason", r["verdict"]) for r in results},
            {
                "a": "fail",
                "b": "pass",
                "c": "missing from y.safetensors",
                "d": "missing from x.safetensors",
            },
        )
        self.devbuf("diff p.safetensors q.safetensors")
        self.devbuf("diff x.safetensors y.safetensors --tensor b")
        self.devbuf("diff x.safetensors p.safetensors --tensor b")
        self.devbuf("diff x.safetensors y.safetensors --tensor c", status=1)

    def test_a_bad_file_in_a_directory_does_not_hide_the_others(self) -> None:
        for run in "xy":
            os.mkdir(run)
            Path(run, "a.npy").write_text("broken!!")
            Path(run, "log.txt").write_text(run)
            np.save(f"{run}/b.npy", [1.0])
        done = self.attempt("diff x y")
        self.assertEqual(done.returncode, 2)
        self.assertIn(b"x/a.npy", done.stderr)
        self.assertIn(b"x/b.npy: pass", done.stdout)

    def test_other_files_in_directories_must_have_equal_bytes(self) -> None:
        data = bytes(range(256)) * 512
        for run in "xy":
            os.makedirs(f"{run}/deep")
            np.save(f"{run}/a.npy", [1.0])
        for name in ["c.bin", "c.csv", "c.txt", "deep/c.pt", "c"]:
            for other, offset in [
                (data[:70000] + b"!" + data[70001:], 70000),
                (data + b"!", 2**17),
            ]:
                Path("x", name).write_bytes(data)
                self.assertIn("missing from y", self.devbuf("diff x y", status=1))
                Path("y", name).write_bytes(other)
                words = f"x/{name}: fail: the files differ from byte {offset} on"
                self.assertIn(words, self.devbuf("diff x y", status=1))
                self.assertIn(
                    f"x/{name}: skipped", self.devbuf("diff x y --exclude z --exclude c*")
                )
                Path("y", name).write_bytes(data)
                self.devbuf("diff x y")
                for run in "xy":
                    Path(run, name).unlink()

    def test_logs_in_directories_are_named_as_skipped(self) -> None:
        for run in "xy":
            os.makedirs(f"{run}/.git")
            np.save(f"{run}/a.npy", [1.0])
            for name in ["junit.xml", "test.log", ".git/HEAD"]:
                Path(run, name).write_text(run)
        self.assertIn("x/junit.xml: skipped", self.devbuf("diff x y"))
        done = self.attempt("diff x y --json")
        self.assertEqual((done.returncode, done.stdout.count(b"\n")), (0, 1))
        self.assertIn(b"y/test.log: skipped", done.stderr)

    def test_plain_files_are_paired_by_their_whole_names(self) -> None:
        for run, names in [("x", ["a", "a~2"]), ("y", ["a~2", "a"])]:
            os.mkdir(run)
            for value, name in enumerate(names):
                save_file({"t": np.full(1, value + 1.0)}, f"{run}/{name}.safetensors")
        self.assertIn("0 passed, 2 failed", self.devbuf("diff x y", status=1))

    def test_a_match_that_proves_nothing_names_its_doubt_and_no_seed(self) -> None:
        cases: list[tuple[NDArray[Any], str, int]] = [
            (np.array([0x5A5A5A5A] * 999 + [1], np.int32), "unwritten", 0),
            (np.full(100, 255, np.uint8), "saturated", 0),
            (np.full(100, np.inf, np.float16), "saturated", 0),
            (np.linspace(1, 1.001, 3000000), "constant", 0),
            (np.linspace(0, 0.001, 100), "zeros", 1),
        ]
        for array, doubt, status_if_meant in cases:
            with self.subTest(doubt):
                np.save("got.npy", array)
                np.save("want.npy", array)
                (result,) = self.diff("got.npy want.npy --atol 0.01", status=1)
                self.assertEqual((result["verdict"], result["doubt"]), ("inconclusive", doubt))
                self.assertNotIn("seed", result)
                text = self.devbuf("diff got.npy want.npy --atol 0.01", status=1)
                self.assertNotIn("seed", text.lower())
                self.assertEqual("--meant" in text, status_if_meant == 0)
                self.devbuf("diff got.npy want.npy --atol 0.01 --meant", status=status_if_meant)

    def test_chunks_that_are_each_constant_make_a_reference_that_varies(self) -> None:
        for name in ["got.npy", "want.npy"]:
            np.save(name, np.repeat(np.float32([1, 2]), 1 << 20))
        self.devbuf("diff got.npy want.npy --atol 0.01")

    def test_nothing_is_compared_with_itself(self) -> None:
        for run in "xy":
            os.mkdir(run)
        np.save("x/a.npy", [1.0])
        os.symlink("../x/a.npy", "y/a.npy")
        os.link("x/a.npy", "b.npy")
        for words in ["b.npy b.npy", "b.npy x/a.npy", "x y"]:
            self.assertIn("are the same file", self.devbuf(f"diff {words}", status=2))
        self.assertIn("are the same directory", self.devbuf("diff x ./x/", status=2))

    def test_no_map_is_drawn_of_tensors_that_were_not_compared(self) -> None:
        np.save("a.npy", [1.0])
        np.save("b.npy", [1.0, 2.0])
        self.devbuf("diff a.npy b.npy --png map.png", status=1)
        self.assertFalse(Path("map.png").exists())

    def test_names_are_escaped(self) -> None:
        name = 'ü"\\\n\x1b[2J\x9b\u202e'
        save_file({name: np.ones(1), "b": np.ones(1)}, "a.safetensors", metadata={name: name})
        shutil.copy("a.safetensors", "b.safetensors")
        self.assertIn(name, [r["name"] for r in self.diff("a.safetensors b.safetensors")])
        for words in ["show", "digest", "diff b.safetensors"]:
            text = self.devbuf(words, "a.safetensors")
            self.assertIn('ü"\\\\\\u000a\\u001b[2J\\u009b\\u202e', text)
            self.assertNotIn("\x1b", text)
        np.save("\udcff.npy", [1.0])
        np.save("b.npy", [1.0])
        self.assertEqual(self.diff("\udcff.npy b.npy")[0]["file"], "\\xff.npy")
        self.assertIn("\\u001b.npy", self.devbuf("show \x1b.npy", status=2))

    def test_colour_is_for_terminals_only(self) -> None:
        np.save("a.npy", [1.0])
        np.save("b.npy", [1.0])
        for no_color, start in [("", b"a.npy: \x1b[1;32mpass"), ("1", b"a.npy: pass")]:
            ours, theirs = pty.openpty()
            env = {**os.environ, "TERM": "xterm", "NO_COLOR": no_color}
            subprocess.run([COMMAND, "diff", "a.npy", "b.npy"], stdout=theirs, env=env, check=True)
            self.assertTrue(os.read(ours, 100).startswith(start))
            os.close(ours)
            os.close(theirs)


class Others(Case):
    def test_gen_writes_the_patterns(self) -> None:
        cases = [
            ("s32", "sequence:-1,2", [[-1, 1], [3, 5]]),
            ("f16", "diagonal:2,0.5", [[2, 0.5], [0.5, 2]]),
            ("complex64", "constant:1,-2", [[1 - 2j] * 2] * 2),
            ("u64", f"constant:{2**64 - 1}", [[2**64 - 1] * 2] * 2),
            ("f32", "bits:0x3F800000", [[1] * 2] * 2),
            ("s64", f"integer:{2**63 - 1},{2**63 - 1}", [[2**63 - 1] * 2] * 2),
        ]
        for dtype, fill, want in cases:
            self.devbuf(f"gen --dtype {dtype} --shape 2,2 --fill {fill} -o a.npy")
            self.assertEqual(np.load("a.npy").tolist(), want)

    def test_the_default_fill_suits_every_type(self) -> None:
        types = self.devbuf("gen --help").split("Types:")[1].split("Examples:")[0].split()
        self.assertIn("u8", types)
        for dtype in types:
            self.devbuf(f"gen --dtype {dtype} --shape 500 -o a.safetensors")
        for dtype, values in [("u8", [0, 1]), ("bool", [0, 1]), ("s8", [-1, 0, 1])]:
            self.devbuf(f"gen --dtype {dtype} --shape 500 -o a.npy")
            self.assertEqual(np.unique(np.load("a.npy")).tolist(), values)

    def test_gen_clamps_only_when_told_to(self) -> None:
        cases = [
            ("s8", "constant:300", 127),
            ("f16", "sequence:0,0.05", np.inf),
            ("u8", "cosine", 0),
        ]
        for dtype, fill, last in cases:
            words = f"gen --dtype {dtype} --shape 3000000 --fill {fill} -o {dtype}.npy"
            self.assertRegex(self.devbuf(words, status=2), "cannot hold .* add --may-overflow\n")
            self.assertFalse(Path(f"{dtype}.npy").exists())
            self.devbuf(words, "--may-overflow")
            self.assertIn(last, np.load(f"{dtype}.npy"))

    def test_gen_depends_on_the_seed_and_the_index_alone(self) -> None:
        self.devbuf("gen --shape 3,1000000 --fill normal:5,2 --seed 7 -o a.npy")
        self.devbuf("gen --shape 3,1000000 --fill normal:5,2 --seed 8 -o b.npy")
        os.environ["DEVBUF_SEED"] = "99"
        self.addCleanup(os.environ.pop, "DEVBUF_SEED")
        self.devbuf("gen --shape 3000000 --fill normal:5,2 --seed 7 -o c.npy")
        a, b, c = (np.load(f"{name}.npy").ravel() for name in "abc")
        np.testing.assert_array_equal(a, c)
        self.assertLess(np.mean(a == b), 0.001)
        np.testing.assert_allclose([a.mean(), a.std()], [5, 2], atol=0.01)

    def test_the_digest_tells_contents_and_not_formats(self) -> None:
        arrays: list[Any] = [[1, 2], [2, 1], [[1, 2]], [1.0, 2.0], np.zeros(0), np.zeros((0, 1))]
        digests = set()
        for array in arrays:
            np.save("a.npy", array)
            self.devbuf("convert a.npy -o a.safetensors")
            text = self.devbuf("digest a.npy a.safetensors")
            self.assertRegex(text, r"^([0-9a-f]{32})  a.npy\n\1  a.safetensors\n$")
            digests.add(text)
        self.assertEqual(len(digests), len(arrays))

    def test_show_gives_statistics_and_a_corner(self) -> None:
        np.save("a.npy", np.array([[0, -1.5, np.nan], [np.inf, 7.5, 2]], np.float16))
        self.assertEqual(
            self.devbuf("show a.npy").splitlines(),
            [
                "a.npy",
                "tensor: f16 [2, 3]",
                "  min -1.5, max 7.5, mean 2",
                "  1 zero, 1 NaN, 1 infinite, 0 never written",
                "     0  -1.5   nan",
                "   inf   7.5     2",
            ],
        )

    def test_show_finds_odd_values_among_many_ordinary_ones(self) -> None:
        values = np.full(5003, 2, np.float32)
        values[[1, 770, 1283, 1284, 2600, 4000]] = -7, 0, 13, 0, np.nan, np.inf
        np.save("a.npy", values)
        self.assertEqual(
            self.devbuf("show a.npy").splitlines()[2:4],
            [
                f"  min -7, max 13, mean {(2 * 4997 + 6) / 5001:.6g}",
                "  2 zero, 1 NaN, 1 infinite, 0 never written",
            ],
        )

    def test_show_counts_unwritten_elements_only_where_it_can_tell(self) -> None:
        self.devbuf("gen --shape 3 --dtype f16 --fill poison -o a.npy")
        self.assertIn("3 never written", self.devbuf("show a.npy"))
        self.devbuf("gen --shape 3 --dtype s8 --fill poison -o a.npy")
        self.assertNotIn("never written", self.devbuf("show a.npy"))

    def test_convert_counts_the_values_that_the_type_cannot_hold(self) -> None:
        cases: list[tuple[str, list[float], list[float], str]] = [
            ("s8", [127.4, -128.4, 0.5, 1.5, np.nan], [128, -129, np.inf], "at its limits"),
            ("u4", [15, -0.4], [-1, 16], "at its limits"),
            ("e2m1", [6.9, 5, 0.25], [9, -100], "at its limits"),
            ("f16", [65519, 1e-30, 2049, np.inf, np.nan], [65520], "infinite"),
            ("cf32", [1e38, 1e-60, 0.1], [1e39], "infinite"),
            ("e4m3", [463, 2**-10, 17], [465, np.inf], "NaN"),
            ("ue8m0", [3, 1.49, 2.0**-127], [0, -1], "NaN"),
        ]
        for dtype, held, lost, fate in cases:
            with self.subTest(dtype):
                words = f"convert a.npy --dtype {dtype} --nan-to-zero -o b.safetensors"
                np.save("a.npy", held)
                self.devbuf(words)
                np.save("a.npy", held + lost)
                self.devbuf(words, "--saturate")
                done = self.attempt(words)
                self.assertEqual(done.returncode, 0)
                self.assertRegex(done.stderr.decode(), f"cannot hold {len(lost)} of .* now {fate}")

    def test_convert_handles_overflow_and_nan_as_told_and_works_in_place(self) -> None:
        np.save("a.npy", [1e9, np.nan])
        self.assertIn("NaN at [1]", self.devbuf("convert a.npy --dtype s8 -o a.npy", status=2))
        self.devbuf("convert a.npy --dtype f16 --saturate -o a.npy")
        self.devbuf("convert a.npy --dtype s32 --nan-to-zero -o a.npy")
        self.assertEqual(np.load("a.npy").tolist(), [65504, 0])
        self.assertEqual(os.listdir(), ["a.npy"])

    def test_an_interrupted_save_keeps_the_old_file(self) -> None:
        for number, files_left in [(signal.SIGTERM, 1), (signal.SIGKILL, 2)]:
            Path("a.csv").write_text("old")
            with subprocess.Popen([COMMAND, "gen", "--shape", "999999999", "-o", "a.csv"]) as run:
                while len(os.listdir()) < 2 and run.poll() is None:
                    time.sleep(0.001)
                run.send_signal(number)
            self.assertEqual(run.returncode, -number)
            self.assertEqual((Path("a.csv").read_text(), len(os.listdir())), ("old", files_left))

    def test_long_work_draws_a_progress_bar_on_a_terminal(self) -> None:
        ours, theirs = pty.openpty()
        words = [COMMAND, "gen", "--shape", "999999999", "-o", "a.csv"]
        with subprocess.Popen(words, stderr=theirs, env={**os.environ, "TERM": "xterm"}) as run:
            drawn = select.select([ours], [], [], 120)[0]
            run.terminate()
        self.assertRegex(os.read(ours, 100) if drawn else b"", rb"^\r\[#* +\] +\d+%")
        os.close(ours)
        os.close(theirs)

    def test_mistakes_are_named_and_write_nothing(self) -> None:
        np.save("a.npy", [1.0])
        save_file({"a": np.ones(1), "b": np.ones(1)}, "two.safetensors")
        os.mkdir("empty")
        cases = {
            "": "Usage",
            "frob": 'no command "frob"',
            "show": "too few files",
            "show a.npy --frob": "no option --frob",
            "show a.npy --rtol 1": "show does not take --rtol",
            "show a.npy --device nvidia:99": "nvidia",
            "show absent.npy": "absent.npy: cannot open: No such file",
            "gen -o x.npy": "needs --shape",
            "gen --shape 3 -o": "-o needs a value",
            "gen --shape 3.4 -o x.npy": '"3.4"',
            "gen --shape 1,000 -o x.npy": "thousands separator",
            "gen --shape 8,1,024 -o x.npy": "thousands separator",
            "gen --shape 3 --fill constant:1,000 -o x.npy": "thousands separator",
            "gen --shape 3 --fill normal:0,05 -o x.npy": "decimal comma",
            f"gen --shape 3 --fill constant:{2**53 + 1} --dtype s64 -o x.npy": "rounded",
            f"gen --shape 3 --fill sequence:0,{2**53 + 1} --dtype u64 -o x.npy": "rounded",
            "gen --shape 4294967296,4294967296 -o x.npy": "overflow",
            "gen --shape 100000000,100000000 -o x.npy": "cannot reserve",
            "gen --shape 3 --dtype f17 -o x.npy": "f17",
            "gen --shape 3 --dtype bf16 -o x.npy": "use .safetensors",
            "gen --shape 3 --seed -1 -o x.npy": '"-1"',
            "gen --shape 3 --fill uniform:1 -o x.npy": "uniform:LOW,HIGH",
            "gen --shape 3 --fill integer:0,1.5 -o x.npy": "integer:LOW,HIGH",
            "gen --shape 3 --fill uniform:0,1e9 --dtype f16 -o x.npy": "f16",
            "convert two.safetensors -o x.npy": "choose one with --tensor",
            "convert two.safetensors --tensor c -o x.npy": 'no tensor called "c"',
            "diff two.safetensors a.npy --tensor a --tensor b": "given twice",
            "diff a.npy": "not a dump",
            "diff a.npy a.npy --rtol 0,5": '"0,5"',
            "diff a.npy a.npy --atol nan": '"nan"',
            "diff a.npy a.npy --ulp 1 --rtol 1": "choose one rule",
            "diff a.npy a.npy --png a.npy": "ends in .png",
            "diff a.npy empty": "only one is a directory",
            "diff empty": "no tensor to compare",
        }
        for words, complaint in cases.items():
            with self.subTest(words):
                self.assertIn(complaint, self.devbuf(words, status=2))
                self.assertEqual(len(os.listdir()), 3)

    def test_the_help_and_the_man_page_agree_and_the_examples_run(self) -> None:
        self.assertRegex(self.devbuf("--version"), r"^devbuf \d+\.\d+\.\d+\n$")
        self.assertRegex(self.devbuf("devices"), r"(?m)^cpu ")
        page = (Path(__file__).parents[2] / "tools/devbuf/devbuf.1").read_text().replace("\\-", "-")
        for name in ["devices", "selftest", "gen", "convert", "show", "digest", "diff"]:
            for word in self.devbuf(f"{name} --help").replace(",", " ").split():
                if word.startswith("--"):
                    self.assertIn(word, page)
        examples = [line for line in self.devbuf("--help").splitlines() if "a.npy" in line]
        self.assertEqual(len(examples), 4)
        for line in examples:
            self.devbuf(line.removeprefix("  devbuf "))


unittest.main()
