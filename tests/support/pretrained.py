"""Build tiny random models from the real classes of each Hugging Face family."""

import io
import json

import sentencepiece
import torch
import transformers as hf
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES as NLLB_CODES

from helpers import pairs

SPECIALS = ["<s>", "<pad>", "</s>", "<unk>"]
CHARACTERS = sorted({c for pair in pairs(300) for c in "▁:".join(pair).replace(" ", "")})
UNUSED = ["▁quizzical", "▁jukebox", "▁дом"]
SHAPE = {
    "d_model": 16,
    "max_position_embeddings": 128,
    **{f"{side}_layers": 1 for side in ("encoder", "decoder")},
    **{f"{side}_attention_heads": 2 for side in ("encoder", "decoder")},
    **{f"{side}_ffn_dim": 16 for side in ("encoder", "decoder")},
}


def save(family, folder):
    folder.mkdir(parents=True)
    torch.manual_seed(0)
    tokenizer, model = (FAMILIES | DENOISERS)[family](folder)
    tokenizer.save_pretrained(folder)
    model.save_pretrained(folder)
    (folder / "README.md").write_text("---\nlicense: cc-by-4.0\n---\nRandom weights.\n")
    return folder


def memorize(teacher, corpus, folder):
    """Train a loaded teacher until it knows a few pairs by heart, and save it in `folder`."""
    model, tokenizer, options = teacher.inner, teacher.tokenizer, teacher.direction.generate_options
    start = options.get("decoder_start_token_id", model.generation_config.decoder_start_token_id)
    first = [options[key] for key in options.keys() & {"forced_bos_token_id"}]
    optimizer = torch.optim.Adam([p for p in model.parameters() if p.requires_grad], 0.01)
    for _ in range(1_000):
        worst_loss = 0
        for source, target in corpus:
            ids = tokenizer(target, add_special_tokens=False).input_ids
            ids = torch.tensor([[start, *first, *ids, tokenizer.eos_token_id]])
            inputs = torch.tensor(teacher.source_ids([source]))
            logits = model(inputs, decoder_input_ids=ids[:, :-1]).logits
            (loss := torch.nn.functional.cross_entropy(logits[0], ids[0, 1:])).backward()
            worst_loss = max(worst_loss, loss.item())
        if worst_loss < 0.05:
            break
        optimizer.step()
        optimizer.zero_grad()
        if model.config.model_type == "marian":  # As in the models that OPUS-MT publishes.
            model.get_output_embeddings().weight.data[start] = 0
    tokenizer.save_pretrained(folder)
    model.save_pretrained(folder)


def _files(folder, pieces):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.Train(
        sentence_iterator=(side for pair in pairs(300) for side in pair),
        model_writer=model,
        model_type="char",
        minloglevel=2,
    )
    (folder / "pieces.spm").write_bytes(model.getvalue())
    (folder / "pieces.json").write_text(json.dumps({piece: n for n, piece in enumerate(pieces)}))
    return str(folder / "pieces.spm"), str(folder / "pieces.json")


def _scored(pieces):
    return [(piece, -1.0) for piece in pieces]


def _marian(folder, marks=(), target="de"):
    pieces = ["</s>", "<unk>", *marks, *CHARACTERS, "<pad>"]
    spm, vocab = _files(folder, pieces)
    pad = len(pieces) - 1
    config = hf.MarianConfig(
        vocab_size=len(pieces),
        pad_token_id=pad,
        decoder_start_token_id=pad,
        scale_embedding=True,
        init_std=0.2,
        **SHAPE,
    )
    tokenizer = hf.MarianTokenizer(spm, spm, vocab, source_lang="en", target_lang=target)
    return tokenizer, hf.MarianMTModel(config)


def _nllb(folder):
    pieces = [*SPECIALS, *CHARACTERS, *NLLB_CODES, "<mask>"]
    tokenizer = hf.NllbTokenizer(vocab={piece: n for n, piece in enumerate(pieces)})
    config = hf.M2M100Config(vocab_size=len(tokenizer), **SHAPE)
    return tokenizer, hf.M2M100ForConditionalGeneration(config)


def _m2m100(folder):
    pieces = [*SPECIALS, *CHARACTERS]
    spm, vocab = _files(folder, pieces)
    config = hf.M2M100Config(vocab_size=len(pieces) + 108, **SHAPE)
    return hf.M2M100Tokenizer(vocab, spm), hf.M2M100ForConditionalGeneration(config)


def _mbart(tokenizer_class, start, marks=()):
    tokenizer = tokenizer_class(vocab=_scored([*SPECIALS, *marks, *CHARACTERS, "de_DE", "en_XX"]))
    config = hf.MBartConfig(vocab_size=len(tokenizer), decoder_start_token_id=start, **SHAPE)
    return tokenizer, hf.MBartForConditionalGeneration(config)


def _bart(folder):
    """Return a BART whose byte-level BPE also has merges that the test corpus never uses."""
    from tokenizers import ByteLevelBPETokenizer

    lines = [side for pair in pairs(300) for side in pair] + ["quizzical jukebox"] * 50
    (bpe := ByteLevelBPETokenizer()).train_from_iterator(lines, 900, special_tokens=SPECIALS)
    spec = json.loads(bpe.to_str())["model"]
    tokenizer = hf.BartTokenizer(vocab=spec["vocab"], merges=list(map(tuple, spec["merges"])))
    config = hf.BartConfig(vocab_size=len(tokenizer), **SHAPE)
    return tokenizer, hf.BartForConditionalGeneration(config)


def _t5(marks=(), sentinels=0, **settings):
    extra = [f"<extra_id_{n}>" for n in reversed(range(sentinels))]
    vocab = _scored(["<pad>", "</s>", "<unk>", *marks, *CHARACTERS, *extra])
    tokenizer = hf.T5Tokenizer(vocab=vocab, extra_ids=sentinels)
    shape = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2}
    config = hf.T5Config(vocab_size=len(tokenizer), decoder_start_token_id=0, **shape, **settings)
    return tokenizer, hf.T5ForConditionalGeneration(config)


FAMILIES = {
    "marian": _marian,
    "marian-multi": lambda folder: _marian(folder, [">>deu<<", ">>nld<<"], "gmw"),
    "nllb": _nllb,
    "m2m100": _m2m100,
    "mbart": lambda folder: _mbart(hf.MBartTokenizer, None),
    "mbart50": lambda folder: _mbart(hf.MBart50Tokenizer, 2),
    "t5": lambda folder: _t5(
        task_specific_params={"translation_en_to_de": {"prefix": "auf deutsch: "}}
    ),
    "madlad": lambda folder: _t5(["<2de>", "<2nl>"]),
}
# These can go on with their pre-training, and have pieces that the test corpus does not use.
DENOISERS = {
    "bart": _bart,
    "mbart-unused": lambda folder: _mbart(hf.MBartTokenizer, None, UNUSED),
    "mbart50-unused": lambda folder: _mbart(hf.MBart50Tokenizer, 2, UNUSED),
    "t5-sentinels": lambda folder: _t5(UNUSED, sentinels=20),
}
