import json
from pathlib import Path

from nnrun.cli.batch_lines import split_words


def test_bad_lines_are_named_and_the_others_run(nnrun, shop, config):
    lines = [
        "# a comment",
        f"nnrun train {config()} --set 'name=my shop'",
        "trian shop.yaml",
        "train shop.yaml --sett a=1",
        "train 'shop.yaml",
        "train shop.yaml > log",
        "train '$(touch made)'",
        "serve shop",
        "predict 'my shop' --row size=5,colour=red,noise=0  # after its training",
    ]
    Path("lines").write_text("\n".join(lines))
    result = nnrun("batch lines --json", status=2)
    trained, predicted = result.lines
    assert (trained["line"], trained["status"], predicted["line"]) == (2, "complete", 9)
    assert 215 < predicted["prediction"] < 245
    assert "6 of 8 lines failed: line 3, 4, 5, 6, 7, 8." in result.err
    assert 'Did you mean "train"' in result.err and "No such option: --sett" in result.err
    assert not Path("made").exists() and not Path("log").exists()
    assert trained["metrics"] == nnrun("train shop.yaml --no-report --json").json["metrics"]


def test_fail_fast_starts_no_further_line(nnrun, shop, config):
    Path("lines").write_text(f"train absent.yaml\ntrain {config()}\n")
    nnrun("batch lines --fail-fast", status=2)
    assert not Path("outputs").exists()


def test_lines_from_a_pipe_keep_their_order(spawn, shop, config):
    lines = [f"train {config()} --set fit.epochs={epochs}" for epochs in (400, 1, 2)]
    process = spawn("batch --jobs 2 --json")
    out, err = process.communicate("\n".join(lines))
    assert process.returncode == 0, err
    assert [json.loads(line)["epochs"] for line in out.splitlines()] == [400, 1, 2]


def test_only_a_word_that_opens_with_a_hash_is_a_comment():
    assert split_words("a b#c '#d' e\\ f # g's") == ["a", "b#c", "#d", "e f"]
