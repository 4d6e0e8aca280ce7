"""What the samples of flash_attn and xformers cannot show."""

import pytest
from rules.harness import convert, port_of


@pytest.mark.parametrize(
    ("snippet", "codes"),
    [
        ("from flash_attn.flash_attn_interface import flash_attn_func as f\nf(x(1), x(1), x(1))", []),
        ("from flash_attn import flash_attn_func as f\nf(x(1), x(1), x(1), return_attn_probs=True)", ["TM103"]),
        ("from flash_attn import flash_attn_func, flash_attn_with_kvcache\nflash_attn_with_kvcache()", ["TM105"]),
        ("from flash_attn.layers.rotary import apply_rotary_emb\napply_rotary_emb(x(1))", ["TM105"]),
        ("from xformers.ops import SwiGLU\nSwiGLU(1, 2)", ["TM105"]),
        ("import xformers.ops\nxformers.ops.memory_efficient_attention(x(1), x(1), x(1))", []),
        ("import flash_attn\nflash_attn.flash_attn_func(x(1), x(1), x(1))", []),
        ("from xformers.ops import fmha\nfmha.attn_bias.BlockDiagonalMask.from_seqlens([1])", []),
        ("import xformers, xformers.ops\nprint(xformers.__version__)", ["TM105"]),
        ("from xformers.ops import fmha\nprint(fmha)", ["TM105"]),
        ("import xformers.ops\nxformers.ops.swiglu(x(1))", ["TM105"]),
    ],
)
def test_only_names_with_a_record_convert(snippet, codes):
    assert [found.code for found in convert(snippet).diagnostics] == codes


def test_a_call_through_the_package_converts():
    port = port_of("import xformers.ops as xops\nxops.memory_efficient_attention(x(1), x(1), x(1))")
    assert "ms_support.memory_efficient_attention(" in port


def test_unpad_input_gives_as_many_results_as_are_taken():
    head = "from flash_attn.bert_padding import unpad_input\n"
    assert "[:4]" in port_of(head + "a, b, c, d = unpad_input(x(1, 2, 3), mask(1, 2))\na")
    assert "[:4]" not in port_of(head + "a, b, c, *d = unpad_input(x(1, 2, 3), mask(1, 2))\na")
