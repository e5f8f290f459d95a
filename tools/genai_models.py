"""Writes a tiny language model with random weights through onnxruntime-genai's builder.

Run it with a Python that has PyTorch, transformers and onnxruntime-genai.
"""

# The producers are not among the test requirements, so they may be absent when this is checked.
# mypy: disable-error-code="import-not-found, import-untyped"

import argparse
import runpy
import sys
import tempfile
from pathlib import Path

import tokenizers
import torch
import transformers

import onnx


def save_source(architecture: str, folder: Path) -> None:
    config = transformers.AutoConfig.for_model(
        architecture,
        vocab_size=128,
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        head_dim=16,
        max_position_embeddings=4096,
        bos_token_id=0,
        eos_token_id=0,
        pad_token_id=0,
    )
    torch.manual_seed(0)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"a": 0}, unk_token="a"))
    transformers.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", type=Path)
    parser.add_argument("architecture", help="as transformers names it, such as llama")
    parser.add_argument("flags", nargs=argparse.REMAINDER, help="for the builder")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        source, built = Path(scratch, "source"), Path(scratch, "built")
        save_source(args.architecture, source)
        sys.argv[1:] = ["-c", scratch, "-i", str(source), "-o", str(built), *args.flags]
        runpy.run_module("onnxruntime_genai.models.builder", run_name="__main__")
        onnx.save(onnx.load(built / "model.onnx"), args.target)


if __name__ == "__main__":
    main()
