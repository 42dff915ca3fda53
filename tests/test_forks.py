"""Public calls in a forked child, where a Polars query hangs if the parent has run one."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It relies on fork and /proc.")

PRELUDE = """
import io, os, pickle, signal, traceback, warnings
import polars as pl

warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)

def run_in_child(function):
    if (child := os.fork()) == 0:
        signal.alarm(20)
        try:
            function()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
"""
AFTER_A_QUERY = """
import polars_tfidf as pt

frame = pl.DataFrame({"text": ["red fox", "red hen"]})
model = pt.fit(frame)
counts = pt.count_terms(frame)
weights = pt.tfidf(frame)
stats = pt.term_stats(counts)
wide = pt.to_wide(weights)
pickled = pickle.dumps(model)
model.save(file := io.BytesIO())
CALLS = '''
pt.tfidf(frame); pt.count_terms(frame); pt.fit(frame); pt.keywords(frame); pt.weigh(counts)
pt.term_stats(counts); pt.top_terms(weights); pt.to_wide(weights); pt.to_sparse(weights)
pt.similar(weights); pt.near_duplicates(frame); pt.fuzzy_join(frame, frame, on="text")
pt.distinctive_terms(frame, group="text"); pt.SearchIndex(frame); pt.from_matrix(wide)
pt.Model.from_stats(stats, vocabulary=["red"]); pt.Model.load(file.getvalue())
model.transform("red"); model.transform(frame); model.to_sparse(["red"]); model.weigh(counts)
model.terms; model._repr_html_(); model.save(io.BytesIO()); pickle.dumps(model)
unpickled.transform("red"); pt.Phrases(); pt.Words(stop_words=["the"])
'''

def check_calls():
    unpickled = pickle.loads(pickled)
    for call in CALLS.strip().replace("; ", "\\n").splitlines():
        print(call, flush=True)
        try:
            eval(call)
        except RuntimeError as error:
            assert '"spawn"' in str(error)
        else:
            raise AssertionError(call)

run_in_child(check_calls)
"""
BEFORE_ANY_QUERY = """
def fit_model():
    import polars_tfidf as pt
    assert pt.fit(pl.LazyFrame({"text": ["red fox"]})).n_docs == 1

run_in_child(fit_model)
import polars_tfidf
run_in_child(fit_model)
"""


def run_program(program):
    command = [sys.executable, "-c", PRELUDE + program]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_public_calls_raise_in_a_fork_of_a_process_that_ran_a_query():
    run_program(AFTER_A_QUERY)


def test_fit_runs_in_a_fork_of_a_process_that_only_imported_polars():
    """That is the case of multiprocessing's default start method, "forkserver"."""
    run_program(BEFORE_ANY_QUERY)
