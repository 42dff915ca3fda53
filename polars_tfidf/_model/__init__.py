"""Fitted models. `Model` is the public facade, and `ModelState` the internal interface."""
