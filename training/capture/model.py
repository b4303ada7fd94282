"""The reader as PyTorch trains it, and its export to the 8-bit ONNX file that ships."""

from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel

from corecall.capture.network import TAGS

BASE = "sentence-transformers/all-MiniLM-L6-v2"
_ROLES = 5


def tokenizer() -> Tokenizer:
    base = Tokenizer.from_pretrained(BASE)
    base.no_padding()
    base.no_truncation()
    return base


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        base = AutoModel.from_pretrained(BASE)
        self.embeddings, self.layers = base.embeddings, base.encoder.layer
        # Most words are not in the talk. Moving those that are would only part them from the rest.
        self.embeddings.word_embeddings.requires_grad_(False)
        for layer in self.layers:
            layer.attention.output.dropout.p = 0  # Once a layer is enough, and dropout is slow.
        width = base.config.hidden_size
        self.roles = nn.Embedding(_ROLES, width)
        nn.init.normal_(self.roles.weight, std=0.01)
        self.roles.weight.data[0] = 0
        self.word_head = nn.Linear(2 * width, len(TAGS) + 2)
        self.pair_head = nn.Sequential(nn.Linear(4 * width, 128), nn.GELU(), nn.Linear(128, 3))

    def encode(self, ids: Tensor, roles: Tensor) -> Tensor:
        parts = self.embeddings
        positions = parts.position_embeddings(torch.ones_like(ids).cumsum(1) - 1)
        states = parts.word_embeddings(ids) + positions + self.roles(roles)
        states = parts.dropout(parts.LayerNorm(states + parts.token_type_embeddings.weight[0]))
        hidden = -1e4 * (ids == 0)[:, None, None, :]
        for layer in self.layers:
            states = layer.attention.output(_attend(layer.attention.self, states, hidden), states)
            states = layer.output(layer.intermediate(states), states)
        return states

    def words(self, states: Tensor, ids: Tensor) -> Tensor:
        """Scores for each token: the tags, then whether it begins, then whether it leans."""
        whole = _mean(states, ids > 0)[:, None].expand_as(states)
        return self.word_head(torch.cat([states, whole], -1))

    def subject(self, states: Tensor, ids: Tensor) -> Tensor:
        return functional.normalize(_mean(states, ids > 0), dim=-1)

    def relation(self, states: Tensor, roles: Tensor) -> Tensor:
        earlier, later = _mean(states, (roles > 0) & (roles < 3)), _mean(states, roles >= 3)
        both = [earlier, later, earlier * later * 4, (earlier - later).abs()]
        return self.pair_head(torch.cat(both, -1))

    def forward(self, ids: Tensor, roles: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """What the exported file computes, for one text."""
        states = self.encode(ids, roles)
        tags, marks = self.words(states, ids).split([len(TAGS), 2], -1)
        words = torch.cat([tags.softmax(-1), marks.sigmoid()], -1)
        return words, self.subject(states, ids), self.relation(states, roles).softmax(-1)


def export(model: Model, folder: Path) -> None:
    from onnxruntime.quantization import quantize_dynamic

    folder.mkdir(parents=True, exist_ok=True)
    sample = torch.ones(1, 8, dtype=torch.long)
    with TemporaryDirectory() as scratch:
        full = Path(scratch, "full.onnx")
        torch.onnx.export(
            model.eval(),
            (sample, sample.clone()),
            full,
            input_names=["ids", "roles"],
            output_names=["words", "subject", "relation"],
            dynamic_axes={name: {1: "tokens"} for name in ("ids", "roles", "words")},
            opset_version=17,
            dynamo=False,
        )
        # Without the reduced range, sums overflow on processors that lack VNNI.
        quantize_dynamic(full, folder / "reader.onnx", per_channel=True, reduce_range=True)
    tokenizer().save(str(folder / "tokenizer.json"), pretty=False)


def _attend(attention: nn.Module, states: Tensor, hidden: Tensor) -> Tensor:
    """Written out, since PyTorch's own kernel learns several times slower on a CPU."""
    query, key, value = (
        project(states).unflatten(-1, (attention.num_attention_heads, -1)).transpose(1, 2)
        for project in (attention.query, attention.key, attention.value)
    )
    scores = query @ key.transpose(2, 3) / attention.attention_head_size**0.5 + hidden
    return (scores.softmax(-1) @ value).transpose(1, 2).flatten(2)


def _mean(states: Tensor, chosen: Tensor) -> Tensor:
    weights = chosen[..., None].to(states.dtype)
    return (states * weights).sum(1) / weights.sum(1).clamp(min=1)
