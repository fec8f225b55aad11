"""Files as people save them, labels as they typed them, and no crash on anything else."""

import csv
import gzip
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import CASES, HEADER
from hypothesis import given, settings
from hypothesis import strategies as st

import tabplan as tp
from tabplan.experiments.config import read_config
from tabplan.report.tables import write_tables

pytestmark = pytest.mark.filterwarnings("ignore:.*(Windows-1252|look alike|is not read)")

CLEAN = f"{HEADER}\nZürich,stay,Zürich,0.75,1.5,false\nZürich,stay,end,0.25,-1200,true\nZürich,go,end,1,-2000,true\n"
VALUE = (0.75 * 1.5 - 300) / (1 - 0.75 * 0.99)
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN.replace("\n", "\r\n"), "cp1252"),
        (CLEAN.replace("\n", "\r"), "utf-8"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        (SEMICOLONS, "cp1252"),
        (SEMICOLONS.replace("-1200", "-1.200"), "utf-8"),
        ("sep=;\n" + SEMICOLONS, "utf-8"),
        ("My model, second try\n\n" + CLEAN, "utf-8"),
        (CLEAN.replace("\n", "\n\n,,,,,\n  \n"), "utf-8"),
        (CLEAN.replace("\n", ",note\n"), "utf-8"),
        (CLEAN.replace("e\n", "e,\n"), "utf-8"),
        ("\n".join(",".join(line.split(",")[::-1]) for line in CLEAN.splitlines()), "utf-8"),
        (CLEAN.replace("next_state", "Next State").replace("reward", "REWARD"), "utf-8"),
        (CLEAN.replace(",", " , "), "utf-8"),
        (CLEAN.replace(",", ", ").replace("stay", '"stay"'), "utf-8"),
        (CLEAN.replace("true", "YES").replace("false", "0"), "utf-8"),
        (CLEAN.replace(",false", ""), "utf-8"),
        (SEMICOLONS.replace("true", "WAHR").replace("false", "FALSCH"), "utf-8"),
        (CLEAN.replace("Zürich,go", "Zu\u0308rich,go"), "utf-8"),
        (CLEAN.replace("0.75", "3/4").replace("0.25", "25%").replace("-1200", '"\u22121,200.0"'), "utf-8"),
    ],
)
def test_a_table_however_it_was_saved(tmp_path, text, encoding):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    solution = tp.solve(tmp_path / "t.csv")
    assert solution.policy == {"Zürich": "stay"} and solution.start_value == pytest.approx(VALUE)


def test_a_compressed_table(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(packed := gzip.compress(SEMICOLONS.encode("utf-16")))
    assert tp.solve(tmp_path / "t.csv.gz").start_value == pytest.approx(VALUE)
    (tmp_path / "t.csv").write_bytes(packed)
    with pytest.raises(tp.InputError, match="is not a table in text"):
        tp.load(tmp_path / "t.csv")


@given(
    st.lists(st.integers(-(10**9), 10**9), max_size=6), st.sampled_from([".,", ",.", ". ", ", ", ".'"]), st.booleans()
)
def test_numbers_in_any_dialect(tmp_path, thousandths, marks, grouped):
    rewards = [0.5] + [number / 1000 for number in thousandths]
    dialect = str.maketrans({".": marks[0], ",": marks[1] * grouped})
    rows = [f"s;{action};s;1;{f'{reward:,}'.translate(dialect)};no" for action, reward in enumerate(rewards)]
    (tmp_path / "t.csv").write_text("\n".join([HEADER.replace(",", ";"), *rows]))
    assert tp.load(tmp_path / "t.csv").table.reward.tolist() == rewards


def two_steps(state, next_state):
    """1, and then 10 and the end."""
    columns = {"state": state, "action": "go", "next_state": next_state, "probability": 1, "reward": [1, 10]}
    return pd.DataFrame(columns | {"terminated": [False, True]})


@pytest.mark.parametrize(
    "table",
    [
        two_steps([0, 1], ["1", "end"]),
        two_steps(["start", "1"], [1, 2]),
        two_steps([0, 1], [1, None]),
        two_steps(np.float32([0.1, 0.2]), [0.2, 0.3]),
        two_steps(pd.cut([1, 6], [0, 5, 9]), pd.cut([6, np.nan], [0, 5, 9])),
        two_steps(pd.period_range("2020", periods=2, freq="Y"), pd.period_range("2021", periods=2, freq="Y")),
        two_steps([(0, 0), (0, 1)], [(0, 1), (0, 2)]),
        two_steps(["a", "b"], ["b", "c"]).set_index(["state", "action"]),
    ],
)
def test_a_state_is_the_same_in_both_columns(tmp_path, table):
    table.to_csv(tmp_path / "t.csv")
    for source in table, tmp_path / "t.csv":
        assert tp.solve(source, gamma=1).start_value == pytest.approx(11)


@pytest.mark.parametrize(("state", "next_state"), [(250000.01, 250000.02), ("v1", "v1.0"), ("7", "007")])
def test_near_labels_stay_apart(state, next_state):
    assert list(tp.load(two_steps([state] * 2, [next_state] * 2)[:1]).states) == [state, next_state]


def test_a_stored_number_is_not_read_as_text():
    table = two_steps(["a", "b"], ["b", "c"]).assign(reward=[1.234, "0,5"])
    assert tp.solve(table, gamma=1).start_value == pytest.approx(1.734)


@pytest.mark.parametrize(
    ("text", "encoding", "message"),
    [
        (CLEAN.replace("go", "Stay"), "utf-8", "look alike, and are kept apart: \\('stay', 'Stay'\\)"),
        (f"{HEADER}\n1,go,1.0,1,0,0\n1.0,go,1,1,0,0\n", "utf-8", "look alike"),
        (CLEAN, "cp1252", "is read as Windows-1252"),
    ],
)
def test_a_doubt_is_named(tmp_path, text, encoding, message):
    (tmp_path / "t.csv").write_text(text, encoding)
    with pytest.warns(UserWarning, match=message):
        assert len(tp.load(tmp_path / "t.csv").states) == 2


def test_columns_with_other_headers(cli, tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN.replace("next_state", "to"), "utf-8")
    assert "--column next_state=HEADER" in cli("solve", tmp_path / "t.csv", status=2)
    assert cli("solve", tmp_path / "t.csv", "--column", "next-state=to", "--json")["start_value"] == pytest.approx(
        VALUE
    )


def test_an_input_is_never_written_over(cli, tmp_path):
    (tmp_path / "values.csv").write_text(CLEAN, "utf-8")
    assert "it is the input" in cli("solve", tmp_path / "values.csv", "--out", tmp_path, status=2)
    assert "it is the input" in cli("learn", tmp_path / "values.csv", "--save", tmp_path / "values.csv", status=2)
    assert [path.read_text("utf-8") for path in tmp_path.iterdir()] == [CLEAN]


def test_sheets_merged_cells_and_formulas(cli, tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "t.xlsx"
    for name, reward in ("old", "0,5"), ("new", 3):
        sheet = book.create_sheet(name)
        for row in HEADER.split(","), ["a", "go", "a", 1, reward, True], [None, "rest", "a", 1, 1.234, True]:
            sheet.append(row)
        sheet.merge_cells("A2:A4")
    book.save(path)
    assert "Name one with --sheet" in cli("solve", path, status=2)
    assert cli("solve", path, "--sheet", "old", "--json")["start_value"] == 1.234
    book["old"].sheet_state = "hidden"
    book["new"]["F3"], book["old"]["F3"] = None, "=1+1"
    book["new"]["E3"] = 0
    book.save(path)
    assert tp.solve(path).start_value == 3
    for cell, message in ("=TRUE()", "a formula with no saved value"), ("#N/A", "the error #N/A"):
        book["new"]["F3"] = cell
        book.save(path)
        assert f"row 3: the terminated is {message}" in cli("solve", path, status=2)


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("model")
    for row in (
        ["A title"],
        [],
        HEADER.split(","),
        [7, "go", "007", 1, 2.5, False],
        [],
        ["007", "go", 7, "100%", 1, True],
    ):
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    solution = tp.solve(tmp_path / "t.xlsx", gamma=1)
    assert list(solution.policy) == ["7", "007"] and solution.start_value == 3.5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            CLEAN.replace("0.75", "0.65"),
            "t.csv, rows 2-3: the probabilities of action 'stay' in state 'Zürich' add up to 0.9,",
        ),
        (CLEAN.replace("1.5", "NaN"), "row 2: the reward is empty or not a number"),
        (CLEAN.replace("1.5", "1,5"), "row 2: it has 7 cells, but the header has 6"),
        ("Title\n\n" + CLEAN.replace("go,end", ",end"), "row 6: the action is empty"),
        (CLEAN.replace("false", "maybe"), "row 2: the terminated 'maybe' is neither"),
        (CLEAN.replace("probability", "odds"), "no column 'probability'. Columns found: 'state'"),
        (CLEAN.replace("terminated", "Reward"), "2 columns named 'reward'"),
        (f'{HEADER}\na,go,b,1,"1,200",true\n', "'1,200' is ambiguous"),
        (CLEAN.replace("Zürich,go", '"Zürich,go'), "row 4"),
        (HEADER, "no rows"),
        ("", "is empty"),
    ],
)
def test_a_bad_table_is_named(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text, "utf-8")
    with pytest.raises(tp.InputError, match=message):
        tp.load(tmp_path / "t.csv")


def test_states_with_no_rows_are_listed(cli, tmp_path):
    (tmp_path / "t.csv").write_text(f"{HEADER}\nlow,go,hihg,1,1,false\nhigh,go,low,1,1,false\n")
    assert "end the episode: 'hihg'" in cli("solve", tmp_path / "t.csv")


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_labels_stay_as_typed(cli, tmp_path, format):
    labels = [
        "NA",
        "007",
        "7",
        "=1+1",
        "Zürich",
        "<b>None</b>",
        "[red]x[/]",
        "$a_{$",
        "'q",
        "-3",
        "@x",
        'a,"b"\nc',
        "\x1b[2J",
    ]
    with (tmp_path / "t.csv").open("w", newline="", encoding="utf-8") as file:
        rows = [[label, f"+{label}", after, 1, 1, False] for label, after in zip(labels, [*labels[1:], "end"])]
        csv.writer(file).writerows([HEADER.split(","), *rows])
    printed = cli("solve", tmp_path / "t.csv", "--out", tmp_path, "--format", format)
    assert "[red]x[/]" in printed and "\x1b" not in printed
    expected = {label: f"+{label}" for label in labels}
    assert (
        tp.read_policy(tmp_path / f"policy.{format}")
        == expected
        == cli("solve", tmp_path / "t.csv", "--json")["policy"]
    )
    assert (
        cli("evaluate", tmp_path / "t.csv", tmp_path / f"policy.{format}", "--gamma", 1, "--json")["start_value"] == 13
    )
    assert "<b>" not in tp.solve(tmp_path / "t.csv")._repr_html_()
    for path in tmp_path.glob("[pva]*.csv"):
        assert not any(
            cell.startswith(("=", "@", "+=")) for row in csv.reader(path.read_text("utf-8").split("\n")) for cell in row
        )


MAZE = "S.#\n..G\n"
MAP = "type octile\nheight 3\nwidth 4\nmap\n..T.\n.@W.\n....\n"
TRACK = "discount 1.0\nerrorProbability 0.5\nuseErrorIsWind 0\n---\n@@@@\n@sf@\n@@@@\n"
GRIDS = [
    ("m.txt", MAZE, {}, 0.95**2),
    ("m.map", MAP, {"start": "0,0", "goal": "3,0"}, -7),
    ("m.racetrack", TRACK, {}, -2),
]


@pytest.mark.parametrize(
    "change", [str, str.lower, str.upper, lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n \r\n"]
)
@pytest.mark.parametrize(("name", "text", "options", "value"), GRIDS)
def test_grids_however_they_were_saved(tmp_path, name, text, options, value, change):
    (tmp_path / name).write_bytes(change(text).encode())
    assert tp.solve(tp.load(tmp_path / name, **options)).start_value == pytest.approx(value)


@pytest.mark.parametrize(
    "grid",
    [
        "s\n" + " \n" * 8 + "f",
        "#s#\n" + "# #\n" * 8 + "#f#",
        "# the start is at the top\n@s@\n\n" + "@ @\n" * 8 + "@f@ ",
    ],
)
def test_a_straight_track(tmp_path, grid):
    (tmp_path / "r.racetrack").write_text(f"errorProbability 0\n---\n{grid}\n")
    assert tp.solve(tmp_path / "r.racetrack").start_value == pytest.approx(-4)  # 1 + 2 + 3 + 4 is past 9


LABELS = st.text(" '\t\n=-1a,", max_size=4) | st.sampled_from(
    [1, -1, None, "None", (1, 2), "(1, 2)", 0.5, "x" * 200_000]
)


@settings(max_examples=60)
@given(st.lists(LABELS, min_size=2, max_size=5, unique=True), st.sampled_from(["csv", "parquet"]))
def test_any_policy_reads_back(tmp_path, labels, format):
    count = len(labels)
    P, R = np.full((count, count, count), 1 / count), np.eye(count)
    solution = tp.solve(tp.MDP.from_arrays(P, R, 0.5, states=labels, actions=labels))
    write_tables(solution.view().tables, tmp_path, f".{format}")
    assert tp.evaluate(solution.mdp, tmp_path / f"policy.{format}").values == pytest.approx([2] * count)


def test_a_cell_with_no_way_out_is_not_a_goal(tmp_path):
    (tmp_path / "m.map").write_text("map\n.@.\n")
    assert tp.solve(tp.load(tmp_path / "m.map", start=(0, 0), goal=(2, 0))).start_value == -float("inf")


@pytest.mark.parametrize(
    ("name", "text", "flags", "message"),
    [
        ("m.txt", "S..\n.G\n", [], "m.txt, line 2: it has 2 cells, but line 1 has 3"),
        ("m.txt", "..G\n", [], "has no start"),
        ("m.txt", "S.x\n..G\n", [], "line 1, column 3: 'x' is not a cell"),
        ("m.txt", MAZE, ["--start", "2,0"], "not a free cell"),
        ("m.txt", MAZE, ["--set", "slp=0.1"], "Did you mean 'slip'"),
        ("m.txt", "S.#G", ["--episodes", 1], "no ending can be reached from the start"),
        ("m.racetrack", "---\n@s\tf@", [], "line 2, column 3: '\\t' looks like road"),
        ("m.map", MAP, [], "needs a start and a goal"),
        ("m.map", MAP.replace("3", "9"), [], "line 2: it says 'height 9'"),
        ("m.racetrack", TRACK.replace("0.5", "often"), [], "line 2"),
    ],
)
def test_a_bad_grid_is_named_and_nothing_is_written(cli, tmp_path, name, text, flags, message):
    (tmp_path / name).write_text(text)
    assert message in cli("learn", tmp_path / name, *flags, "--out", tmp_path / "out", status=2)
    assert not (tmp_path / "out").exists()


SAMPLES = [(name, text, options) for name, text, options, _ in GRIDS]
SAMPLES += [("t.csv", text, {}) for text in (CLEAN, SEMICOLONS, (CASES / "odd-labels.csv").read_text("utf-8"))]
SAMPLES += [("t.xlsx", CLEAN, {}), ("t.parquet", "PAR1" + CLEAN + "PAR1", {}), ("log.csv", CLEAN, {})]
SAMPLES += [("c.toml", 'problem = "forest"\nruns = 2\n[agents.a]\nagent = "dyna-q"\n[vary]\nalpha = [1]\n', {})]
SCRAPS = st.binary(max_size=3) | st.sampled_from(
    [b'"', b",", b";", b"\n", b"\r", b"\0", b"%", b"/0", b"-", b"e999", b"\xff\xfe", b" "]
)


@settings(max_examples=1500)
@given(
    st.sampled_from(SAMPLES), st.lists(st.tuples(st.floats(0, 1), st.integers(0, 12), SCRAPS), min_size=1, max_size=4)
)
def test_a_damaged_file_is_read_or_refused(tmp_path, sample, edits):
    name, text, options = sample
    data = bytearray(text.encode())
    for place, length, scrap in edits:
        data[int(place * len(data)) : int(place * len(data)) + length] = scrap
    (path := tmp_path / name).write_bytes(data)
    try:
        result = (
            read_config(path)
            if name == "c.toml"
            else tp.fit(path)
            if name == "log.csv"
            else tp.solve(tp.load(path, **options))
        )
    except tp.InputError as error:
        result = str(error)
    assert result


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
@pytest.mark.parametrize(
    "arguments",
    [
        ["solve", "random-task", "--set", "states=1e9"],
        ["solve", "forest", "--set", "states=1e10"],
        ["solve", "inventory", "--set", "levels=1e6", "--set", "orders=1e4"],
        ["solve", "open-grid", "--set", "size=1e6"],
        ["solve", "gambler", "--horizon", "1e9"],
        ["compare", "dyna-maze", "--runs", "1e7", "--vary", "alpha=0.1,0.2"],
        ["solve", "huge.csv"],
        ["fit", "huge.csv"],
        ["learn", "huge.txt"],
        ["solve", "tall.txt"],
        ["decide", "wide.py:simulator"],
    ],
)
def test_past_a_limit_is_refused_before_allocating(tmp_path, arguments):
    for name in "huge.csv", "huge.txt":
        with (tmp_path / name).open("wb") as file:
            file.truncate(5 * 2**30)
    (tmp_path / "tall.txt").write_text("S\n" + ".\n" * 25_000_000 * ("tall.txt" in arguments) + "G")
    (tmp_path / "wide.py").write_text("import tabplan\nsimulator = tabplan.Simulator(max, range(10**9))")
    capped = "import resource, sys; resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))\n"
    capped += "from tabplan.cli import main; sys.exit(main())"
    done = subprocess.run(
        [sys.executable, "-c", capped, *arguments], cwd=tmp_path, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 2 and ("limit" in done.stderr or "must be a whole number from" in done.stderr), (
        done.stderr
    )
