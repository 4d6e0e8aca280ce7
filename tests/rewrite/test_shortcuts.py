"""The quick ways to look at code give what the plain ways give."""

import ast
import cProfile
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from torch2ms import quirks, rules
from torch2ms.analysis import facts
from torch2ms.analysis.syntax import nodes_in
from torch2ms.analysis.values import INT, Kind, Value, tuple_of
from torch2ms.rewrite import convert_sources
from torch2ms.rewrite.records import Source
from torch2ms.rewrite.text.parsing import is_valid_port

SOURCE = 'def f(a):\n    b = a + 1\n    c = \'"""\'\n    return g(\n        b\n    )\n'


@pytest.mark.parametrize(
    "port",
    [
        SOURCE.replace("g(", "h("),
        SOURCE.replace("g(", "h(("),
        SOURCE.replace("def f(a):", "f(a)"),
        "x = (\n    b = a + 1\n)\n",
        "x = f(\n    b = a + 1\n)\n",
        "x = 1 + \\\n    b = a + 1\n",
        'x = """\n    b = a + 1\n"""\n',
        'x = """\n    c = \'"""\'\n"""\n',
        "if x:\n  y = 1\n    b = a + 1\n",
    ],
)
def test_a_port_is_valid_exactly_if_it_parses(port):
    try:
        parses = bool(ast.parse(port))
    except SyntaxError:
        parses = False
    assert is_valid_port(port, SOURCE.split("\n"), ast.parse(SOURCE)) == parses


def test_nodes_come_as_from_ast_walk():
    odd = "def f(*, a, b=1):\n global c\n match {**a}:\n  case A(b=None) | [*_] if not a < b: pass\n"
    tree = ast.parse(Path(facts.__file__).read_text("utf-8") + odd)
    skipped = (ast.expr_context, ast.operator, ast.unaryop, ast.cmpop, ast.boolop)
    assert nodes_in(tree) == [node for node in ast.walk(tree) if not isinstance(node, skipped)]


def test_values_made_by_position_have_their_fields_in_place():
    value = Value(*Value._fields)
    assert value.with_layers(1, 2, 3) == value._replace(traits=1, writers=2, makers=3)
    assert tuple_of(INT, fields=("a",)) == Value(Kind.SEQUENCE, item=INT, items=(INT,), fields=("a",))


def test_the_index_of_quirks_finds_each_that_matches():
    patterns = {pattern for quirk in quirks.by_name().values() for pattern in quirk.apis}
    for api in list(rules.by_name())[::7]:
        met = {pattern for pattern in patterns if fnmatchcase(api, pattern)}
        assert list(quirks.of_api(api)) == [quirk for quirk in quirks.by_name().values() if met & set(quirk.apis)]


def _calls_to_convert(functions):
    body = "    x = torch.randn(3)\n    mask = x > 0\n    kept.append(mask)\n"
    text = "import torch\nkept = []\n" + "".join(f"def f{number}():\n{body}" for number in range(functions))
    text += "w = torch.nn.Parameter(torch.ones(3))\ntorch.optim.SGD([w], lr=0.1)\nw.sum().backward()\n"
    with cProfile.Profile() as profile:
        [converted] = convert_sources([Source("train.py", text, "import ms_support")])
    assert not converted.fault
    return sum(entry.callcount for entry in profile.getstats())


def test_a_name_that_many_functions_share_adds_no_quadratic_work():
    _calls_to_convert(1)  # loads the rules
    assert _calls_to_convert(80) < 2.05 * _calls_to_convert(40)
