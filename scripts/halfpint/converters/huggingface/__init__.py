"""Import and export the folders of transformers' `MarianMTModel`, as OPUS-MT is published."""

CONFIG, TOKENIZER_CONFIG, CARD = "config.json", "tokenizer_config.json", "README.md"
WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
SENTENCEPIECE_FILES = ("source.spm", "target.spm")
ID_FILES = ("vocab.json", "target_vocab.json")  # Few models have the second.
OTHER_FILES = (*SENTENCEPIECE_FILES, *ID_FILES, TOKENIZER_CONFIG, CARD)
POSITION_TABLES = tuple(f"model.{stack}.embed_positions.weight" for stack in ("encoder", "decoder"))

_PROJECTIONS = {"query": "q_proj", "key": "k_proj", "value": "v_proj", "output": "out_proj"}


def layer_tensor_name(name: str) -> str:
    """Return transformers' name for a tensor of an encoder or a decoder layer."""
    stack, layer, block, part, kind = name.split(".")
    if block == "feed_forward":
        module = {"expand": "fc1", "contract": "fc2", "norm": "final_layer_norm"}[part]
    else:
        attention = "encoder_attn" if block == "context" else "self_attn"
        module = (
            f"{attention}_layer_norm" if part == "norm" else f"{attention}.{_PROJECTIONS[part]}"
        )
    return f"model.{stack}.layers.{layer}.{module}.{kind}"
