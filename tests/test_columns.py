"""Tables and logs as other tools write them: no column that may change the answer is passed over."""

import lzma
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import HEADER

import tabplan as tp

ENDS, NEVER = 0.99, 0.99 / (1 - 0.99**2)  # from a, a reward of 1 on the way back from b: once, or for ever


def log(**flags):
    """Each column is true on the way back from b, or with False on the way there."""
    rows = pd.DataFrame(
        [("a", "go", 0, "b"), ("b", "go", 1, "a")] * 50, columns=["state", "action", "reward", "next_state"]
    )
    return rows.assign(**{name: (rows["state"] == "b") == on_the_way_back for name, on_the_way_back in flags.items()})


def in_every_form(frame, folder):
    frame.to_csv(folder / "t.csv", index=False)
    frame.to_parquet(folder / "t.parquet")
    frame.to_excel(folder / "t.xlsx", index=False)
    files = [folder / f"t.{suffix}" for suffix in ("csv", "parquet", "xlsx")]
    return [frame, frame.set_index(frame.columns[-1]), pl.from_pandas(frame), frame.to_dict("list"), *files]


def worth(source, **options):
    return tp.fit(source, 0.99, start="a", **options).plain_estimate


@pytest.mark.parametrize(
    ("flags", "value"),
    [
        *(
            ({name: True}, ENDS)
            for name in ("terminals", "terminations", "terminateds", "dones", "Is Terminal", "next.done")
        ),
        ({"not_done": False}, ENDS),
        *(
            ({"dones": True, cut: True}, NEVER)
            for cut in ("timeouts", "truncations", "truncateds", "TimeLimit.truncated")
        ),
        ({"terminals": True, "timeouts": True}, ENDS),
        ({"terminated": True, "terminal": True, "is_weekend": False}, ENDS),
    ],
    ids=str,
)
def test_endings_and_cuts_under_other_names(flags, value, tmp_path):
    for source in in_every_form(log(**flags), tmp_path):
        assert worth(source) == pytest.approx(value)
    assert tp.solve(log(**flags).head(2).assign(p=1), gamma=0.99).start_value == pytest.approx(value)


@pytest.mark.parametrize("name", ["finished", "terminted", "game over"])
@pytest.mark.parametrize("kind", [bool, int, str])
def test_unread_flags_are_named_where_nothing_ends(name, kind, tmp_path):
    for source in in_every_form(log(**{name: True}).astype({name: kind}), tmp_path):
        with pytest.raises(tp.InputError, match=f"""'{name}' holds flags.*columns={{"terminated": None}}"""):
            worth(source)
        assert worth(source, columns={"terminated": name}) == pytest.approx(ENDS)
        assert worth(source, columns={"terminated": None}) == pytest.approx(NEVER)


def test_the_way_out_on_the_command_line(cli, tmp_path):
    log(finished=True).head(2).assign(p=1).to_csv(table := tmp_path / "t.csv")
    for command, key in ("solve", "start_value"), ("fit", "plain_estimate"):
        assert "--column terminated=none" in cli(command, table, status=2)
        assert cli(command, table, "--column", "terminated=none", "--json")[key] == pytest.approx(NEVER)


def test_a_single_late_flag_is_found_and_other_columns_are_not_flags(tmp_path):
    for source in in_every_form(log().assign(late=np.arange(100) == 99), tmp_path):
        with pytest.raises(tp.InputError, match="'late' holds flags"):
            worth(source)
    for source in in_every_form(log().assign(weight=1, never=False, note="", week=np.arange(100) // 40), tmp_path):
        assert worth(source) == pytest.approx(NEVER)


def test_two_columns_of_endings_must_agree():
    for second in "ended", "next.done", "is_last":
        with pytest.raises(tp.InputError, match=f"'done' and '{second}' disagree"):
            worth(log(**{second: True}).assign(done=False))
    assert worth(log(done=True, is_last=True).assign(terminated=False)) == pytest.approx(NEVER)
    with pytest.raises(tp.InputError, match="'step_type' does not tell an ending from a cut"):
        worth(log().assign(step_type=["MID", "LAST"] * 50))
    with pytest.raises(tp.InputError, match="'terminated' and 'terminal' disagree"):
        worth(log(terminated=True).assign(terminal=np.arange(100) == 3))


def test_an_index_gives_episodes_and_may_repeat_a_column():
    frame = log(terminated=True).assign(eps_id=np.arange(100) // 2)
    assert "50 episodes" in tp.fit(frame.set_index(["eps_id", "terminated"])).notes[0]
    assert worth(frame.set_index("state", drop=False)) == pytest.approx(ENDS)


def test_the_arrays_of_d4rl():
    steps = {"observations": np.array([[0, 0], [0, 1]] * 9), "next_observations": np.array([[0, 1], [0, 0]] * 9)}
    steps |= {"actions": np.zeros((18, 1)), "rewards": np.arange(18) % 2, "terminals": np.arange(18) % 2 == 1}
    fitted = tp.fit(steps | {"timeouts": np.zeros(18, bool)}, 0.99)
    assert fitted.policy == {(0, 0): 0, (0, 1): 0} and fitted.plain_estimate == pytest.approx(ENDS)


def test_packed_tables(cli, tmp_path):
    text = f"{HEADER}\nZürich,go,end,1,5,no\n"
    (tmp_path / "t.csv.xz").write_bytes(lzma.compress(text.encode()))
    with zipfile.ZipFile(tmp_path / "t.csv.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in "data/t.csv", "__MACOSX/data/._t.csv", "README.txt":
            archive.writestr(name, text)
    for path in tmp_path / "t.csv.xz", tmp_path / "t.csv.zip":
        assert tp.solve(path).value("Zürich") == 5
        (cut := path.with_stem("cut")).write_bytes(path.read_bytes()[:60])
        assert "cannot be read" in cli("solve", cut, status=2)
    with zipfile.ZipFile(tmp_path / "t.csv.zip", "a") as archive:
        archive.writestr("other.csv", text)
    assert "holds 'data/t.csv', 'other.csv', and must hold one table" in cli("solve", tmp_path / "t.csv.zip", status=2)


def test_tuples_as_states(tmp_path):
    rows = {"state": [(0, 0), (0, 1)], "action": "go", "next_state": [(0, 1), (1, 1)], "p": 1.0, "reward": 5.0}
    (frame := pd.DataFrame(rows)).to_parquet(tmp_path / "pandas.parquet")
    lists, states = pl.DataFrame(frame.to_dict("list")), pl.col("state", "next_state")
    arrays = lists.with_columns(states.cast(pl.Array(pl.Int64, 2)), pl.col("action").cast(pl.Categorical))
    structs = arrays.with_columns(states.arr.to_struct())
    objects = lists.with_columns(pl.Series(name, rows[name], pl.Object) for name in ("state", "next_state"))
    structs.write_parquet(tmp_path / "polars.parquet")
    for source in frame, lists, lists.lazy(), arrays, structs, objects, *tmp_path.iterdir():
        assert tp.solve(source, gamma=1).value((0, 0)) == 10
        assert tp.fit(source).policy == {(0, 0): "go", (0, 1): "go"}
