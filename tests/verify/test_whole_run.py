"""Results, later epochs, coverage and the exact line, on a port made by hand that words its output in its own way."""

import pytest

from torch2ms.report.files import write_report
from torch2ms.report.verification import print_verification


def assert_located(result, line, code, name):
    assert result.verdict == "differs", (result.failure, result.uncompared)
    first = result.first
    assert (first.code, first.name) == (code, name), first
    shown = [number for lines in (first.port, *first.related) for number in range(lines.line, lines.end + 1)]
    assert line in shown and len(shown) <= 5, (line, first)


def test_equal_says_what_it_covered(verify_port, capsys, tmp_path):
    result, _ = verify_port("reader")
    assert result.verdict == "equal", (result.first, result.failure)
    assert result.compared["printed"] >= 4 * 2 + 19 and result.compared["saved"] == 1 + 4
    assert result.compared["steps"] > 4 and result.compared["steps"] + result.compared["followed steps"] == 12
    assert result.compared["batches"] == 4 * (3 + 5)

    lines = result.sources["port"]["train.py"].split("\n")
    missed = {lines[gap.line - 1].strip(): gap for gap in result.coverage.missed}
    assert (missed["return net.out.weight.sum()"].kind, missed['print("That cannot be.")'].kind) == (
        "function",
        "branch",
    )
    assert not any(text.startswith(("loss", "hits", "boxes", "text")) for text in missed)
    assert 0.9 < result.as_json()["coverage"]["share"] < 1

    print_verification(result)
    printed = capsys.readouterr().out
    assert "of the port's lines ran under comparison" in printed and "the function unused at train.py:" in printed
    assert (
        '<td class="uncovered">    return net.out.weight.sum()' in write_report(tmp_path / "report", result).read_text()
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("batches(19, 2, 4)", "batches(19, 2, 7)"),
        ("Acc: {score:.2f}% |", "hit rate {score / 100:.5f}, rate 0.5, {len(lines)} words,"),
    ],
    ids=["evaluation in other batches", "a fraction for a percentage, and more numbers"],
)
def test_another_way_to_the_same_results_is_equal(verify_port, old, new):
    result, _ = verify_port("reader", old, new)
    assert result.verdict == "equal", (result.first, result.failure)
    assert result.compared["printed"] >= 4 * 2 + 19


FAULTS = {
    "a short last batch counts as full": ("count += guess.size", "count += 20", "TM406", "accuracy"),
    "a logged mean is a sum": ("np.mean(losses)", "np.sum(losses)", "TM406", "loss"),
    "decoding keeps repeats": ("index != last and index != 0", "index != 0", "TM406", "the text"),
    "decoding has another alphabet": ('"-kmquz"', '"-mkquz"', "TM406", "the text"),
    "saved boxes are too wide": ("0.5 * np.exp", "np.exp", "TM406", "spans.npy"),
    "a result that the original writes to a file": ("/ len(lines):.3f", "/ 20:.3f", "TM406", "length"),
    "a fresh network is saved": ("save_checkpoint(ema", "save_checkpoint(Net()", "TM406", "hidden.weight"),
    "later epochs train in evaluation mode": ("net.set_train()", "net.set_train(epoch == 0)", "TM403", "drop"),
    "a later term has another factor": ("0.1 * logits", "0.2 * logits", "TM403", "loss"),
    "a later term starts late": ("epoch >= 2", "epoch > 2", "TM403", "loss"),
    "the moving average has another decay": ("0.7 * slow + 0.3", "0.9 * slow + 0.1", "TM405", "hidden.weight"),
    "the average shares its memory": ("[ops.assign(slow, fast)", "[slow.set_data(fast)", "TM405", "hidden.weight"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_anywhere_in_the_run_is_among_five_lines(verify_port, fault):
    old, new, code, name = FAULTS[fault]
    result, line = verify_port("reader", old, new)
    assert_located(result, line, code, name)


def test_a_wrong_result_is_found_when_it_is_printed_bare_and_rounded(verify_port):
    bare = "Acc: {score:.2f}%", "{round(score / 100, 2)}"
    assert_located(*verify_port("reader", "count += guess.size", "count += 30", reworded=bare), "TM406", "accuracy")


def test_a_bare_number_made_from_the_right_result_may_be_another_quantity_and_is_not_claimed(verify_port):
    result, line = verify_port("reader", "Acc: {score:.2f}%", "{round(score / 110, 2)}")
    assert result.verdict == "equal" and any("accuracy" in item for item in result.uncompared)
    assert line in [gap.line for gap in result.coverage.missed]


def test_boxes_in_another_layout_are_equal_and_a_number_that_only_the_original_prints_is_listed(verify_port):
    result, _ = verify_port("detector")
    assert result.verdict == "equal", (result.first, result.failure)
    assert result.compared["printed"] >= 3 * 2 + 6 * 6 and result.compared["saved"] == 6
    assert result.coverage.share == 1 and [item[:10] for item in result.uncompared] == ["train loss"]


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ("20 * np.exp", "16 * np.exp", "a result"),
        ("[:3]", "[:2]", "a result"),
        ("x1, y1, x2, y2 =", "y1, x1, y2, x2 =", "a result"),
        ('"cat", "dog"', '"dog", "cat"', "the text"),
        ("found[wanted == k] == k", "wanted[found == k] == k", "mean recall"),
        ("l1 < lowest", "l1 > lowest", "best.pt"),
    ],
)
def test_a_fault_in_decoding_is_found_without_a_namesake_in_the_original(verify_port, old, new, name):
    assert_located(*verify_port("detector", old, new), "TM406", name)


def test_gradients_in_another_order_than_the_optimizers_are_named_as_that(verify_port):
    result, line = verify_port("reader", "None, optimizer.parameters", "None, net.trainable_params()")
    assert "another order than the optimizer's" in result.first.message, result.first
    assert (result.first.stage, result.first.port.line) == ("gradient", line)


def test_a_result_that_the_port_never_tells_is_not_claimed(verify_port):
    result, _ = verify_port("reader", 'np.save("out/spans.npy", boxes)', "pass")
    assert result.verdict == "equal", (result.first, result.failure)
    assert any("spans.npy" in item for item in result.uncompared)
