"""Trains the light heads, then measures them on the held-out labels: python -m scripts.train_heads DATA

DATA holds three folders, whose sources and licences are in benchmarks/error-rates.md:
- goemotions: train.tsv, dev.tsv, test.tsv and labels.txt
- formality: answers.tsv, blog.tsv, email.tsv and news.tsv
- politeness: wikipedia.annotated.csv and stack-exchange.annotated.csv
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import safetensors.numpy
import torch
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, lsqr
from scipy.stats import pearsonr
from sklearn.metrics import f1_score, precision_recall_curve, roc_auc_score

from evenhand.measures.english.sentences import split_sentences
from evenhand.measures.neural import heads
from evenhand.measures.neural.encoder import load_encoder
from evenhand.measures.scorer import EMOTIONS
from scripts.corpora import read_emotions, read_formality, read_politeness

# GoEmotions' own grouping of its emotions by sentiment.
NEGATIVE = (
    "anger annoyance disappointment disapproval disgust embarrassment fear grief nervousness remorse sadness"
)
POSITIVE = "admiration amusement approval caring desire excitement gratitude joy love optimism pride relief"

# Chosen on GoEmotions' dev split, and by cross-validation within the other two training sets.
HIDDEN, EPOCHS, BATCH, LEARNING_RATE, WEIGHT_DECAY, INPUT_DROPOUT, HIDDEN_DROPOUT = (
    256,
    12,
    256,
    2e-3,
    0.1,
    0.2,
    0.2,
)
RIDGE_PENALTY = 5000
# Multiplying a feature weakens its ridge penalty.
POOLING_WEIGHTS, OTHER_WEIGHT, NGRAM_WEIGHT = (1, 1, 0.5, 0.5), 5, 28


@dataclass(frozen=True)
class Encoded:
    features: heads.Features
    averaging: sparse.csr_array  # texts x sentences


def encode(texts: pl.Series) -> Encoded:
    sentences = [split_sentences(text) for text in texts]
    flat = [sentence for each in sentences for sentence in each]
    counts = np.array([len(each) for each in sentences])
    shares = np.repeat(1 / counts, counts).astype(np.float32)
    averaging = sparse.csr_array((shares, np.arange(len(flat)), np.cumsum([0, *counts])))
    return Encoded(heads.sentence_features(load_encoder(), flat), averaging)


def label_matrix(rows: pl.DataFrame) -> np.ndarray:
    """A column for each of `heads.LABELLED`."""
    emotions = np.zeros((rows.height, len(EMOTIONS)), np.float32)
    for row, labels in enumerate(rows["labels"].to_list()):
        emotions[row, labels] = 1
    sides = [emotions[:, np.isin(EMOTIONS, side.split())].max(1) for side in (NEGATIVE, POSITIVE)]
    return np.column_stack([emotions, *sides])


def fit_labels(dense: np.ndarray, averaging: sparse.csr_array, labels: np.ndarray) -> dict[str, np.ndarray]:
    """Fits each text's mean probability over its sentences, which is how the heads are used."""
    torch.manual_seed(0)
    hidden, output = torch.nn.Linear(dense.shape[1], HIDDEN), torch.nn.Linear(HIDDEN, labels.shape[1])
    output.bias.data = torch.from_numpy(labels.mean(0)).logit()
    network = torch.nn.Sequential(
        torch.nn.Dropout(INPUT_DROPOUT), hidden, torch.nn.ReLU(), torch.nn.Dropout(HIDDEN_DROPOUT), output
    )
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    steps = EPOCHS * -(-len(labels) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, steps, pct_start=0.1)
    for _ in range(EPOCHS):
        for texts in torch.randperm(len(labels)).split(BATCH):
            batch = averaging[texts.numpy()].tocoo()
            shares = (
                network(torch.from_numpy(dense[batch.col])).sigmoid() * torch.from_numpy(batch.data)[:, None]
            )
            means = torch.zeros(len(texts), labels.shape[1]).index_add(0, torch.from_numpy(batch.row), shares)
            targets = torch.from_numpy(labels)[texts]
            loss = torch.nn.functional.binary_cross_entropy(means.clamp(1e-7, 1 - 1e-6), targets)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
    fitted = {"hidden": hidden.weight.T, "hidden_bias": hidden.bias}
    fitted |= {"labels": output.weight.T, "labels_bias": output.bias}
    return {name: weight.detach().numpy() for name, weight in fitted.items()}


def fit_rating(dense: np.ndarray, ngrams: sparse.csr_array, scores: np.ndarray) -> list[np.ndarray]:
    """Ridge regression on texts' mean features: the dense weights, the n-grams' weights, the intercept."""
    width = load_encoder().model.width
    emphasis = np.full(dense.shape[1], OTHER_WEIGHT, np.float32)
    emphasis[: len(POOLING_WEIGHTS) * width] = np.repeat(POOLING_WEIGHTS, width)
    centre, stretch = dense.mean(0), emphasis / dense.std(0)
    x, words, split = (dense - centre) * stretch, ngrams * NGRAM_WEIGHT, dense.shape[1]
    design = LinearOperator(
        (len(x), split + words.shape[1]),
        matvec=lambda w: x @ w[:split].astype(np.float32) + words @ w[split:],
        rmatvec=lambda r: np.concatenate([r.astype(np.float32) @ x, r @ words]),
    )
    w = lsqr(design, scores - scores.mean(), damp=RIDGE_PENALTY**0.5)[0]
    return [w[:split] * stretch, w[split:] * NGRAM_WEIGHT, scores.mean() - centre @ (w[:split] * stretch)]


def train(emotions: pl.DataFrame, rated: list[pl.DataFrame]) -> dict[str, np.ndarray]:
    comments = encode(emotions["text"])
    mean, scale = comments.features.dense.mean(0), comments.features.dense.std(0)
    weights = fit_labels((comments.features.dense - mean) / scale, comments.averaging, label_matrix(emotions))
    weights |= {"mean": mean, "scale": scale}
    fits = []
    for rows in rated:
        texts = encode(rows["text"])
        dense = texts.averaging @ heads.read_labels(texts.features.dense, weights)[1]
        fits.append(fit_rating(dense, texts.averaging @ texts.features.ngrams, rows["score"].to_numpy()))
    for name, parts in zip(("ratings", "ngrams", "ratings_bias"), zip(*fits, strict=True), strict=True):
        weights[name] = np.stack(parts, axis=-1)
    encoder = load_encoder()
    probe = heads.pooled_states(encoder, encoder.tokenize([heads.PROBE]))[0]
    return weights | {"probe": probe}


def best_thresholds(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """For each label, the threshold with the best F1."""
    best = []
    for truth, score in zip(labels.T, scores.T, strict=True):
        precision, recall, thresholds = precision_recall_curve(truth, score)
        best.append(thresholds[np.argmax((precision * recall / (precision + recall + 1e-12))[:-1])])
    return np.array(best)


def evaluate(emotions: pl.DataFrame, rated: list[pl.DataFrame]) -> None:
    """Scores the held-out texts as any user's are scored, with the saved weights."""
    scorer, n = heads.Heads(["emotions"]), len(EMOTIONS)
    (dev_labels, dev_scores), (labels, scores) = (
        (label_matrix(rows), scorer.score(rows["text"].to_list()).select(heads.LABELLED).to_numpy())
        for rows in (emotions.filter(split="dev"), emotions.filter(split="test"))
    )
    for rule, thresholds in (("each chosen on dev", best_thresholds(dev_labels, dev_scores)), ("0.3", 0.3)):
        f1 = f1_score(labels[:, :n], (scores >= thresholds)[:, :n], average="macro")
        print(f"emotions: macro-F1 {f1:.3f} with thresholds {rule} (n = {len(labels)})")
    auc = roc_auc_score(labels, scores, average=None)
    print(f"emotions: macro-AUC {auc[:n].mean():.3f}")
    print(f"sentiment: AUC {auc[n]:.3f} negative, {auc[n + 1]:.3f} positive")
    for name, rows in zip(heads.RATED, rated, strict=True):
        test = rows.filter(split="test")
        r = pearsonr(scorer.score(test["text"].to_list())[name], test["score"])
        low, high = r.confidence_interval()
        print(f"{name}: r {r.statistic:.3f}, 95% interval {low:.3f} to {high:.3f} (n = {test.height})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--evaluate-only", action="store_true", help="measure the shipped heads")
    options = parser.parse_args()
    emotions = read_emotions(options.data)
    rated = [read_formality(options.data), read_politeness(options.data)]
    if not options.evaluate_only:
        weights = train(emotions.filter(split="train"), [rows.filter(split="train") for rows in rated])
        halved = {name: np.ascontiguousarray(weight, np.float16) for name, weight in weights.items()}
        heads.WEIGHTS.write_bytes(safetensors.numpy.save(halved))
    evaluate(emotions, rated)


if __name__ == "__main__":
    main()
