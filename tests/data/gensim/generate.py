"""Write gensim's TF-IDF weights of a seeded count matrix to weights.npz.

gensim has no build for Python 3.15, so the tests compare with this stored output. To regenerate:

    uv run --no-project --python 3.13 --with gensim==4.4.0 tests/data/gensim/generate.py
"""

import itertools
from pathlib import Path

import gensim
import numpy as np

DOCUMENT_COUNT = 24
TERM_COUNT = 30


def compute_weights(counts, **options):
    bags = [[(index, int(count)) for index, count in enumerate(row) if count] for row in counts]
    model = gensim.models.TfidfModel(bags, **options)
    # corpus2dense would round to float32.
    return gensim.matutils.corpus2csc(model[bags], counts.shape[1]).T.toarray()


if __name__ == "__main__":
    rates = 6 / np.arange(1, TERM_COUNT + 1)
    counts = np.random.default_rng(0).poisson(rates, (DOCUMENT_COUNT, TERM_COUNT))
    counts[0] = 0
    # With SMART letters, gensim fails on empty documents, and its pivoted norm does not count
    # terms with an idf of 0, as the probabilistic idf is for a term in half of the documents.
    smart_counts = counts[:, (counts > 0).mean(0) < 0.4]
    smart_counts = smart_counts[smart_counts.any(1)]
    schemes = map("".join, itertools.product("nblaL", "nfp", "ncu"))
    np.savez_compressed(
        Path(__file__).with_name("weights.npz"),
        gensim_version=gensim.__version__,
        counts=counts,
        default=compute_weights(counts),
        smart_counts=smart_counts,
        **{letters: compute_weights(smart_counts, smartirs=letters) for letters in schemes},
    )
