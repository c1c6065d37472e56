"""Initialise a model's embeddings from BERT's, reduced to `embed_dim` by PCA.

python -m scripts.start_embeddings RUN BERT_DIRECTORY OUT.safetensors

BERT_DIRECTORY holds model.safetensors and vocab.txt. Pass OUT to `ptrgen train --from`.
"""

import sys
from pathlib import Path

import safetensors
import torch
from tokenizers.models import WordPiece

from ptrgen.checkpoints import native
from ptrgen.checkpoints.loader import find_model_file


@torch.no_grad()
def main(run_directory: str, bert_directory: str, output_file: str) -> None:
    model = native.load(find_model_file(Path(run_directory)))
    with safetensors.safe_open(Path(bert_directory, "model.safetensors"), "pt") as file:
        (name,) = (name for name in file.offset_keys() if "word_embeddings" in name)
        bert_embeddings = file.get_tensor(name)
    wordpiece = WordPiece.from_file(str(Path(bert_directory, "vocab.txt")))
    piece_ids_by_word = {}  # omits words that WordPiece maps to its unknown token
    for word, word_id in model.vocabulary.ids.items():
        pieces = wordpiece.tokenize(word)
        if pieces[0].value != wordpiece.unk_token:
            piece_ids_by_word[word_id] = [piece.id for piece in pieces]
    vectors = torch.stack(
        [bert_embeddings[piece_ids].mean(dim=0) for piece_ids in piece_ids_by_word.values()]
    )
    vectors -= vectors.mean(dim=0)
    embeddings = model.network.embedding.weight
    principal_axes = torch.linalg.svd(vectors, full_matrices=False).Vh[: embeddings.size(1)]
    embeddings[list(piece_ids_by_word)] = torch.nn.functional.normalize(vectors @ principal_axes.T)
    native.save(model, Path(output_file))


if __name__ == "__main__":
    main(*sys.argv[1:])
