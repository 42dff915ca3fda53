"""Altair charts of counts, weights and scores. Needs the `plot` extra.

Each function aggregates its table in Polars first, so a chart embeds only the data that it shows.

Examples
--------
>>> weights = pt.tfidf(pl.DataFrame({"text": ["red fox", "red hen"]}))
>>> pt.plot.top_terms(weights, title="Keywords").save("keywords.html")
"""

from polars_tfidf.plot._charts import common_terms, heatmap, top_terms, trend

__all__ = ["common_terms", "heatmap", "top_terms", "trend"]
