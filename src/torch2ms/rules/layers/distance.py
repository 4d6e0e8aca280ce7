"""Lengths of vectors and distances between them."""

from __future__ import annotations

from .forms import function_rule, layer_rule

RULES = [
    function_rule(
        "normalize",
        "input, p=2.0, dim=1, eps=1e-12",
        runtime="lp_normalize",
        trap="`ops.L2Normalize` bounds the squared length by 1e-4, and has a wrong gradient on an axis of length 1.",
        samples=(
            "F.normalize(x(3, 4))",
            "F.normalize(x(2, 3, 4) * 1e-7, 1, -1)",
            "F.normalize(x(2, 3, 4), p=3, dim=(1, 2), eps=1e-3)",
            "F.normalize(x(3, 1)), F.normalize(x(2, 3), math.inf, dim=0)",
            "F.normalize(x(8, 2).relu(), dim=-1, eps=0.5)",
        ),
    ),
    layer_rule(
        "CosineSimilarity",
        "dim=1, eps=1e-8",
        samples=(
            "nn.CosineSimilarity()(x(3, 4), x(3, 4))",
            "nn.CosineSimilarity(dim=-1, eps=1e-6)(x(3, 1, 4), x(2, 4))",
        ),
    ),
    function_rule(
        "cosine_similarity",
        "x1, x2, dim=1, eps=1e-8",
        aliases=("torch.cosine_similarity",),
        trap="`ops.cosine_similarity` bounds the product of the lengths, so it is wrong for short vectors.",
        samples=(
            "F.cosine_similarity(x(3, 4) * 1e-5, x(3, 4) * 1e-5)",
            "F.cosine_similarity(x(3, 1, 4), x(1, 2, 4), 1)",
        ),
    ),
    layer_rule(
        "PairwiseDistance",
        "p=2.0, eps=1e-6, keepdim=False",
        samples=("nn.PairwiseDistance()(x(3, 4), x(3, 4))", "nn.PairwiseDistance(1, keepdim=True)(x(3, 4), x(4))"),
    ),
    function_rule(
        "pairwise_distance",
        "x1, x2, p=2.0, eps=1e-6, keepdim=False",
        aliases=("torch.pairwise_distance",),
        samples=("F.pairwise_distance(x(2, 3, 4), x(3, 4))", "a = x(3, 4)\nF.pairwise_distance(a, a, eps=0)"),
    ),
    function_rule(
        "pdist", "input, p=2", aliases=("torch.pdist",), samples=("F.pdist(x(4, 3))", "F.pdist(x(4, 3), p=1)")
    ),
]
