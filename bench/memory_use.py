"""Measures memory: ONNX Runtime's against the stated cost, and that of `check` on huge models.

Run it from the repository's root:
    python -m bench.memory_use runtime MODEL NAME=SIZE...
    python -m bench.memory_use weights
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from bench.check_speed import time_dimwise

MEBIBYTE = 2**20
LAYERS = 100
THREAD_BYTES = 256 * 1024


def status_bytes(key: str) -> int:
    (kibibytes,) = re.findall(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024


Inputs = dict[str, tuple[str, list[int]]]


def runtime_bytes(model: Path, requests: list[Inputs], threads: int, has_pattern: bool) -> int:
    """How far a session that serves the requests raises this process's resident size."""
    import numpy as np
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.enable_mem_pattern = has_pattern
    before = status_bytes("VmRSS")
    session = onnxruntime.InferenceSession(model, options)
    for inputs in requests:
        session.run(None, {name: np.ones(shape, dtype) for name, (dtype, shape) in inputs.items()})
    return status_bytes("VmHWM") - before


def compare_with_runtime(program: Path, model: Path, sizes: list[str]) -> None:
    def report_at(*given: str) -> tuple[dict[str, int], Inputs]:
        command = [str(program), "check", str(model), "--json", *(f"--dim={x}" for x in given)]
        report = json.loads(subprocess.check_output(command))
        values = report["values"]
        inputs = {name: (values[name]["dtype"], values[name]["shape"]) for name in report["inputs"]}
        return report["cost"], inputs

    cost, inputs = report_at(*sizes)
    name, _, largest = sizes[0].partition("=")
    steps = sorted({max(int(largest) * eighths // 8, 1) for eighths in range(1, 9)})
    growing = [report_at(f"{name}={step}", *sizes[1:])[1] for step in steps for _ in range(2)]
    for label, stated, requests, threads, has_pattern in [
        ("default", cost["session_bytes"], [inputs] * 4, 1, True),
        ("8 threads", cost["session_bytes"] + 8 * THREAD_BYTES, [inputs] * 4, 8, True),
        ("no pattern", cost["session_bytes_without_pattern"], [inputs] * 4, 1, False),
        (f"growing {name}", cost["session_bytes_with_changing_sizes"], growing, 1, True),
    ]:
        with ProcessPoolExecutor(1) as fresh:
            used = fresh.submit(runtime_bytes, model, requests, threads, has_pattern).result()
        print(
            f"{label:24} stated {stated / MEBIBYTE:6.0f} MiB  used {used / MEBIBYTE:6.0f} MiB"
            f"  {stated / used:.2f}"
        )


def field_start(tag: int, length: int) -> bytes:
    """What precedes the bytes of a protobuf field whose tag is below 16."""
    digits = [length >> shift & 127 for shift in range(0, max(length.bit_length(), 1), 7)]
    return bytes([tag << 3 | 2, *(digit | 128 for digit in digits[:-1]), digits[-1]])


def write_chain(path: Path, width: int, is_external: bool) -> None:
    """Square matrix products, whose weights are holes in a sparse file."""
    import onnx
    from examples.sketch import Sketch

    sketch = Sketch("chain")
    x = sketch.input("x", ["batch", width])
    for i in range(LAYERS):
        x = sketch.op("MatMul", x, f"w{i}")
    sketch.output("y", x, rank=2)
    size = 4 * width * width
    with path.open("wb") as file:
        file.write(sketch.model().SerializeToString())
        for i in range(LAYERS):
            weight = onnx.TensorProto(name=f"w{i}", data_type=1, dims=[width, width])
            if is_external:
                weight.data_location = onnx.TensorProto.EXTERNAL
                for key, value in [("location", "data"), ("offset", i * size), ("length", size)]:
                    weight.external_data.add(key=key, value=str(value))
            # A graph field that comes again is merged, so each weight can be appended on its own.
            hole = 0 if is_external else size
            head = weight.SerializeToString()
            head += b"" if is_external else field_start(9, hole)
            for tag in (5, 7):
                head = field_start(tag, len(head) + hole) + head
            file.write(head)
            file.truncate(file.seek(hole, os.SEEK_CUR))
    with path.with_name("data").open("wb") as data:
        data.truncate(LAYERS * size if is_external else 0)


def compare_weights(program: Path) -> None:
    with ProcessPoolExecutor(1) as worker, tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "chain.onnx"
        for width, is_external in [(4, False), (2316, False), (4, True), (7072, True)]:
            worker.submit(write_chain, path, width, is_external).result()
            runs = [time_dimwise(program, path) for _ in range(20)]
            place = "external" if is_external else "embedded"
            print(
                f"{LAYERS * 4 * width * width:15,} bytes {place}"
                f"  first {runs[0][0] * 1e3:6.1f} ms  best {min(runs)[0] * 1e3:5.1f} ms"
                f"  peak {max(megabytes for _, megabytes in runs):4.0f} MB"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dimwise", type=Path, default=Path("build/release/dimwise"))
    commands = parser.add_subparsers(dest="command", required=True)
    runtime = commands.add_parser("runtime")
    runtime.add_argument("model", type=Path)
    runtime.add_argument("sizes", nargs="+", metavar="NAME=SIZE", help="the first one varies")
    commands.add_parser("weights")
    arguments = parser.parse_args()
    if arguments.command == "runtime":
        compare_with_runtime(arguments.dimwise.resolve(), arguments.model, arguments.sizes)
    else:
        compare_weights(arguments.dimwise.resolve())


if __name__ == "__main__":
    main()
