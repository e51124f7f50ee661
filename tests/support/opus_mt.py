"""Build tiny models in OPUS-MT's form, with transformers' own classes."""

import io
import json
from functools import cache
from random import Random

import sentencepiece
import torch
import transformers as hf

from halfpint.inference.engine import max_output_length
from helpers import pairs

SHAPE = {
    "d_model": 32,
    "activation_function": "swish",
    "scale_embedding": True,
    "max_position_embeddings": 256,
    "dropout": 0.0,
    "forced_eos_token_id": None,
    **{f"{side}_layers": 2 for side in ("encoder", "decoder")},
    **{f"{side}_attention_heads": 4 for side in ("encoder", "decoder")},
    **{f"{side}_ffn_dim": 48 for side in ("encoder", "decoder")},
}


@cache
def sentencepiece_model(side):
    """Return one side's model. As OPUS-MT's do, it has SentencePiece's default ids."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.Train(
        sentence_iterator=(pair[side] for pair in pairs(500)),
        model_writer=model,
        vocab_size=(120, 140)[side],
        character_coverage=1,
        minloglevel=2,
    )
    return model.getvalue()


def pieces_of(*sides, tags=(), is_sorted=False):
    """Return the pieces of these sides, in an order that has nothing to do with SentencePiece's."""
    models = [
        sentencepiece.SentencePieceProcessor(model_proto=sentencepiece_model(n)) for n in sides
    ]
    pieces = sorted({model.id_to_piece(n) for model in models for n in range(3, len(model))})
    Random(0).shuffle(pieces)
    pieces = ["</s>", "<unk>", *tags, *pieces]
    return sorted(pieces, reverse=True) if is_sorted else pieces  # The newer models sort theirs.


def build(folder, *, separate_vocabs=False, tags=(), is_sorted=False, **changes):
    """Return a tokenizer and a random model, with a zero row for padding."""
    folder.mkdir(parents=True, exist_ok=True)
    sides = [(0,), (1,)] if separate_vocabs else [(0, 1)]
    lists = [[*pieces_of(*side, tags=tags, is_sorted=is_sorted), "<pad>"] for side in sides]
    paths = [
        folder / name for name in ("source.spm", "target.spm", "vocab.json", "target_vocab.json")
    ]
    for side in (0, 1):
        paths[side].write_bytes(sentencepiece_model(side))
    for path, pieces in zip(paths[2:], lists, strict=False):
        path.write_text(json.dumps({piece: n for n, piece in enumerate(pieces)}))
    tokenizer = hf.MarianTokenizer(
        *map(str, paths[: 2 + len(lists)]),
        source_lang="en",
        target_lang="gmw" if tags else "de",
        separate_vocabs=separate_vocabs,
    )
    torch.manual_seed(0)
    config = hf.MarianConfig(
        vocab_size=len(lists[0]),
        decoder_vocab_size=len(lists[-1]),
        share_encoder_decoder_embeddings=not separate_vocabs,
        pad_token_id=len(lists[0]) - 1,
        decoder_start_token_id=len(lists[-1]) - 1,
        eos_token_id=lists[-1].index("</s>"),
        **SHAPE | {"init_std": 0.2} | changes,
    )
    model = hf.MarianMTModel(config).eval()
    model.final_logits_bias.normal_()
    model.final_logits_bias[0, -1] = -1e4
    model.get_decoder().embed_tokens.weight.data[-1] = 0
    return tokenizer, model


def save(tokenizer, model, folder):
    tokenizer.save_pretrained(folder)
    model.save_pretrained(folder)
    (folder / "README.md").write_text("---\nlicense: cc-by-4.0\n---\nA model for tests.\n")
    return folder


def train(tokenizer, model, corpus, updates):
    """Train as transformers' users do, which also moves the row that starts the decoder."""
    optimizer = torch.optim.Adam([p for p in model.parameters() if p.requires_grad], 0.005)
    for update in range(updates):
        sources, targets = zip(*Random(update).sample(corpus, 24), strict=True)
        batch = tokenizer(
            list(sources), text_target=list(targets), padding=True, return_tensors="pt"
        )
        batch["labels"][batch["labels"] == tokenizer.pad_token_id] = -100
        model(**batch).loss.backward()
        optimizer.step()
        optimizer.zero_grad()


@torch.no_grad()
def translate(tokenizer, model, lines):
    """Return the greedy translations. One that loops is cut where halfpint would cut it."""
    inputs = tokenizer(lines, padding=True, return_tensors="pt")
    limits = list(map(max_output_length, tokenizer(lines).input_ids))
    outputs = model.generate(**inputs, num_beams=1, max_new_tokens=max(limits))
    outputs = [ids[1 : 1 + limit] for ids, limit in zip(outputs, limits, strict=True)]
    return tokenizer.batch_decode(outputs, skip_special_tokens=True)


@torch.no_grad()
def log_probabilities(tokenizer, model, corpus):
    """Return the log-probability of each target token of these pairs, end to end."""
    scores = []
    for source, target in corpus:
        batch = tokenizer(source, text_target=target, return_tensors="pt")
        logits = model(**batch).logits[0]
        scores += logits.log_softmax(dim=1).gather(1, batch["labels"].T)[:, 0].tolist()
    return scores
