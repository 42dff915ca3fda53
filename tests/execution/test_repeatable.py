"""`is_repeatable` selects the single-pass plan if Polars' private plan interface changes."""

import polars as pl
import pytest
from support import assert_tables_equal, make_keyed_frame

import polars_tfidf as pt
from polars_tfidf._execution import is_repeatable
from polars_tfidf._execution.multi_pass import _can_detect_nondeterminism


class MissingAttributeProxy:
    """A proxy of a real Polars object. Neither it nor what it returns has the attribute `name`."""

    def __init__(self, target, name):
        self._target = target
        self._name = name

    def __getattr__(self, name):
        if name == self._name:
            raise AttributeError(name)
        value = getattr(self._target, name)
        if name in ("visit", "view_expression"):
            return lambda *args: MissingAttributeProxy(value(*args), self._name)
        return value


@pytest.fixture
def replace_visit(monkeypatch):
    """Install a function that receives the original `visit` and the private frame."""
    private_class = type(pl.LazyFrame()._ldf)
    visit = private_class.visit
    assert is_repeatable(make_keyed_frame().lazy().select(pl.col("text").str.reverse()))
    _can_detect_nondeterminism.cache_clear()
    yield lambda new: monkeypatch.setattr(private_class, "visit", lambda ldf: new(visit, ldf))
    _can_detect_nondeterminism.cache_clear()


@pytest.mark.parametrize(
    "name",
    [
        *("get_node", "set_node", "view_current_node", "get_exprs", "get_inputs"),
        *("view_expression", "function_data", "input", "expr", "left", "right", "predicate"),
        *("truthy", "falsy", "arguments", "by", "idx", "function", "partition_by"),
    ],
)
def test_is_repeatable_is_false_if_an_attribute_is_missing(name, replace_visit):
    replace_visit(lambda visit, ldf: MissingAttributeProxy(visit(ldf), name))
    assert not is_repeatable(make_keyed_frame().lazy().select(pl.col("text").str.reverse()))


@pytest.mark.parametrize(
    "visit",
    [lambda visit, ldf: ldf.removed(), lambda visit, ldf: visit(ldf, 1), lambda visit, ldf: None],
    ids=["removed", "other signature", "other result"],
)
def test_transform_gives_the_same_weights_if_visit_changes(visit, replace_visit):
    replace_visit(visit)
    frame = make_keyed_frame()
    assert not is_repeatable(frame.lazy())
    weights = pt.fit(frame.lazy(), doc="id").transform(frame.lazy())
    assert_tables_equal(weights, pt.tfidf(frame, doc="id"))
