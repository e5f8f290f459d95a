"""The commands behind the manual's figures, and what each is run on."""

import gzip
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build/release"
DOWNLOADS = Path(os.environ.get("DIMWISE_DOWNLOADS", ROOT / "build"))
TORCH_PYTHON = DOWNLOADS / "conda/bin/python"

Arguments = list[str | Path]


@dataclass(frozen=True)
class Data:
    """Models and workloads that are not in the repository, where they are present."""

    folder: Path
    unpacked: Path

    def find(self, path: str) -> list[Path]:
        """A list of the file or folder, which is empty if it is not there."""
        return [self.folder / path] if (self.folder / path).exists() else []

    def model(self, name: str) -> list[Path]:
        """The same for a model, which this unpacks."""
        packed = next(self.folder.glob(f"corpus/*/{name}.onnx.gz"), None)
        if packed is None:
            return []
        path = self.unpacked / packed.stem
        path.write_bytes(gzip.decompress(packed.read_bytes()))
        return [path]


@dataclass(frozen=True)
class Benchmark:
    #: A Python module, or else a program in the build folder.
    program: str
    #: The arguments of each run. There is none if the data that it needs is missing.
    runs: Callable[[Data], list[Arguments]] = lambda _: [[]]
    #: One that only counts may share the machine.
    is_timed: bool = True
    python: Path = Path(sys.executable)

    @property
    def is_native(self) -> bool:
        return "." not in self.program

    def command(self, arguments: Arguments) -> Arguments:
        if self.is_native:
            return [BUILD / self.program, *arguments]
        return [self.python, "-m", self.program, *arguments]


def check_speed(data: Data) -> list[Arguments]:
    pair = data.model("deep_32") + data.model("deep_320")
    return [["--pair", *pair], []] if pair else [[]]


def memory_use(data: Data) -> list[Arguments]:
    sizes = {
        "resnet": "batch=4 height=1024 width=1024",
        "unet": "batch=2 height=1024 width=1024",
        "llama_gqa_past": "batch=2 seq=2048 past=512 total=2560",
    }
    runs: list[Arguments] = [
        ["runtime", path, *sizes[name].split()] for name in sizes for path in data.model(name)
    ]
    return [*(runs or [["runtime", "examples/unet.onnx", *sizes["unet"].split()]]), ["weights"]]


def guard(data: Data) -> list[Arguments]:
    flags = ["min_time=0.05", "repetitions=41", "enable_random_interleaving=true"]
    flags.append("report_aggregates_only=true")
    return [[*data.model("llama_gqa_past"), *(f"--benchmark_{flag}" for flag in flags)]]


def einops_speed(data: Data) -> list[Arguments]:
    return [[*data.find("einops/workloads.tsv")]]


def sweeps(data: Data) -> list[Arguments]:
    axes = {
        "unet": "height --dim batch=2 --dim width=16",
        "yolo": "height --dim width=64",
        "swin": "height --dim width=28",
        "crnn_lstm": "height --dim width=40",
        "bert": "seq --dim batch=2",
        "roberta": "seq --fill input_ids=5",
        "gpt2": "seq",
    }
    runs: list[Arguments] = [
        [path, *axes[name].split()] for name in axes for path in data.model(name)
    ]
    return runs or [["examples/unet.onnx", *axes["unet"].split()]]


def random_graphs(batches: int) -> Benchmark:
    """The manual adds up 20 batches."""
    size = 2500
    runs: list[Arguments] = [[f"--seed={i * size}", f"--graphs={size}"] for i in range(batches)]
    return Benchmark("fuzz.differential", lambda _: runs, is_timed=False)


def on_deep_model(data: Data) -> list[Arguments]:
    return [[*data.model("deep_32")]]


def on_corpus(data: Data) -> list[Arguments]:
    folders = data.find("corpus/models") + data.find("corpus/cases")
    return [[*folders]] if folders else []


def compare_accuracy(data: Data) -> list[Arguments]:
    return [[scorer, *run] for scorer in data.find("tools/score.py") for run in on_corpus(data)]


def listed(is_full: bool) -> dict[str, Benchmark]:
    return {
        "check_speed": Benchmark("bench.check_speed", check_speed),
        "memory_use": Benchmark("bench.memory_use", memory_use),
        "guard": Benchmark("bench_guard", guard),
        "guard_indices": Benchmark("bench.guard_indices"),
        "einops_speed": Benchmark("bench.einops_speed", einops_speed),
        "python_analyze": Benchmark("bench.python_analyze", on_deep_model),
        "python_calls": Benchmark("bench.python_calls", python=TORCH_PYTHON),
        "web": Benchmark(
            "bench.web", lambda data: [[f"--deep={path}" for path in data.model("deep_320")]]
        ),
        "fold_speed": Benchmark("bench.fold_speed", on_deep_model),
        "random_graphs": random_graphs(20 if is_full else 1),
        "random_folds": Benchmark(
            "fuzz.differential", lambda _: [["--rewrites", "--graphs=2500"]], is_timed=False
        ),
        "fold_counts": Benchmark(
            "bench.fold_counts", lambda data: [[*data.find("corpus/models")]], is_timed=False
        ),
        "fresh_models": Benchmark(
            "tools.fresh_models", lambda _: [[DOWNLOADS / "models"]], is_timed=False
        ),
        "compare_accuracy": Benchmark("tools.compare_accuracy", compare_accuracy, is_timed=False),
        "score_rewrites": Benchmark("tools.score_rewrites", on_corpus, is_timed=False),
        "node_tests": Benchmark("tools.score_node_tests", is_timed=False),
        "sweeps": Benchmark("tools.sweep_axis", sweeps, is_timed=False),
        "peak_truth": Benchmark(
            "bench.peak_truth",
            lambda data: [[folder] for folder in data.find("corpus/models")],
            is_timed=False,
        ),
    }


def benchmarks(is_full: bool) -> dict[str, Benchmark]:
    """Those listed above, and each other program in bench/, which runs without arguments."""
    found = {path.stem: Benchmark(f"bench_{path.stem}") for path in ROOT.glob("bench/*.cpp")}
    for path in ROOT.glob("bench/[!_]*.py"):
        if "\nif __name__ ==" in path.read_text():
            found[path.stem] = Benchmark(f"bench.{path.stem}")
    return dict(sorted(found.items())) | listed(is_full)
