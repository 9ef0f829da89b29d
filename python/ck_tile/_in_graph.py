"""Keeps Dynamo out of an operator's `autograd.Function`, which it cannot trace under a transform.

This is a module of its own so that Dynamo, which is slow to import, is imported only when it runs.
"""

from typing import Any

import torch

from ._operator import OPERATORS


@torch.compiler.allow_in_graph
def transform(name: str, *values: Any) -> Any:
    return OPERATORS[name]._transformable.apply(*values)
