"""Download the test model and write it as 8-bit GGUF: `python weights.py OUTPUT`.

llama.cpp's own converter needs PyTorch, which is many times the size of the model.
"""

import json
import sys
import tempfile
from pathlib import Path

import gguf
import numpy as np
from gguf.utility import SafetensorsLocal
from huggingface_hub import snapshot_download

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
Type = gguf.GGMLQuantizationType


def add_shape(writer, config):
    for add, key in [
        (writer.add_block_count, "num_hidden_layers"),
        (writer.add_context_length, "max_position_embeddings"),
        (writer.add_embedding_length, "hidden_size"),
        (writer.add_feed_forward_length, "intermediate_size"),
        (writer.add_head_count, "num_attention_heads"),
        (writer.add_head_count_kv, "num_key_value_heads"),
        (writer.add_layer_norm_rms_eps, "rms_norm_eps"),
        (writer.add_rope_freq_base, "rope_theta"),
    ]:
        add(config[key])


def add_tokenizer(writer, folder):
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    texts = {number: text for text, number in tokenizer["model"]["vocab"].items()}
    kinds = [gguf.TokenType.NORMAL] * len(texts)
    for token in tokenizer["added_tokens"]:
        kinds[token["id"]] = gguf.TokenType.CONTROL
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([texts[number] for number in range(len(texts))])
    writer.add_token_types(kinds)
    # This brings the merges and the chat template too.
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


def pair_rotary_rows(matrix, head_size):
    """Transformers rotates row i of a head with row i + half; llama.cpp rotates neighbours."""
    head, row = np.divmod(np.arange(len(matrix)), head_size)
    return matrix[head * head_size + row // 2 + row % 2 * (head_size // 2)]


def add_tensors(writer, folder, config):
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    with SafetensorsLocal(folder / "model.safetensors") as tensors:
        for source, tensor in tensors.items():
            if tensor.dtype != "BF16":
                sys.exit(f"{source} is {tensor.dtype}, and only BF16 is understood")
            values = gguf.dequantize(np.array(tensor.mmap_bytes()), Type.BF16).reshape(tensor.shape)
            name = names[source.removesuffix(".weight")]
            if name.endswith(("attn_q", "attn_k")):
                values = pair_rotary_rows(values, head_size)
            stored = Type.Q8_0 if values.ndim > 1 else Type.F32
            writer.add_tensor(f"{name}.weight", gguf.quantize(values, stored), raw_dtype=stored)


def main(output):
    with tempfile.TemporaryDirectory(dir=output.parent) as scratch:
        folder = Path(scratch)
        snapshot_download(REPOSITORY, allow_patterns=FILES, local_dir=folder, token=False)
        config = json.loads((folder / "config.json").read_bytes())
        writer = gguf.GGUFWriter(folder / output.name, "llama")
        add_shape(writer, config)
        add_tokenizer(writer, folder)
        add_tensors(writer, folder, config)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        (folder / output.name).replace(output)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
