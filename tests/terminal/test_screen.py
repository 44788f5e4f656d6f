import pytest

from flockdeck.terminal import modes, reading
from flockdeck.terminal.screen import Report
from tests.support.screens import emulate, screen_of

CLUSTERS = ["\u26a0\ufe0f", "\U0001f469\u200d\U0001f4bb", "🇯🇵", "界", "👍🏽"]


@pytest.mark.parametrize(
    ("output", "rows"),
    [
        ("0123456789ab", ["0123456789", "ab", "", ""]),
        ("0123456789\r\nab", ["0123456789", "ab", "", ""]),
        ("\x1b[?7l0123456789ab", ["012345678b", "", "", ""]),
        ("1\r\n2\r\n3\r\n4\x1b[2;3r\x1b[S", ["1", "3", "", "4"]),
        ("1\r\n2\r\n3\r\n4\x1b[2;3r\x1b[2H\x1bM", ["1", "", "2", "4"]),
        ("1\r\n2\r\n3\x1b[2H\x1b[L", ["1", "", "2", "3"]),
        ("abcd\x1b[2G\x1b[2P", ["ad", "", "", ""]),
        ("abcd\x1b[2G\x1b[4hX", ["aXbcd", "", "", ""]),
        ("x\x1b[3b", ["xxxx", "", "", ""]),
        ("\x1b(0lq0k\x1b(Bq", ["┌─0┐q", "", "", ""]),
        ("a\x1b[sb\r\nc\x1b[uX", ["aX", "c", "", ""]),
        ("a\x1b[2\rCb", ["a b", "", "", ""]),
        ("界\x1b[2Gx", [" x", "", "", ""]),
        ("界\rx", ["x", "", "", ""]),
        ("012345678界", ["012345678", "界", "", ""]),
        ("012345678\u26a0\ufe0f", ["012345678", "\u26a0\ufe0f", "", ""]),
        (b"a\xff\xc3b", ["a\ufffd\ufffdb", "", "", ""]),
    ],
)
def test_output_is_drawn_as_xterm_draws_it(output, rows):
    assert screen_of(output).display == rows


@pytest.mark.parametrize("cluster", CLUSTERS)
def test_a_wide_cluster_takes_two_cells_and_spares_what_follows(cluster):
    assert screen_of(f"a{cluster}b").rows[0].chars[:5] == ["a", cluster, "", "b", " "]


def test_a_combining_mark_shares_its_letters_cell():
    assert screen_of("ae\u0301b").rows[0].chars[:3] == ["a", "e\u0301", "b"]


def test_start_up_codes_and_a_full_screen_program_leave_nothing_behind():
    screen = screen_of("\x1b[?4m\x1b[>4;2m\x1b[>1u\x1b[<uok\x1b[?1049hTMP\x1b[?1049l")
    assert [row.ansi() for row in screen.rows] == ["ok", "", "", ""]
    assert (screen.cursor.x, screen.kitty_flags) == (2, 0)


@pytest.mark.parametrize(
    "sequence",
    [
        "\x1b[>4;?m",
        "\x1b_Gi=31,s=1;AAAA\x1b\\",
        "\x1bP+q4d73\x1b\\",
        "\x1b]22;pointer\a",
        "\x1b]1337;Capabilities\x1b\\",
        "\x1b[0;2;3;4;5;6;7K",
        "\x1b%G",
        "\x1b[" + "9" * 5000 + "m",
        "\x1b]0;never\x18",
        "\x00\x7f\u0085",
    ],
)
def test_what_we_do_not_know_prints_nothing(sequence):
    screen = screen_of(f"a{sequence}b")
    assert (screen.rows[0].ansi(), screen.title) == ("ab", "")


@pytest.mark.parametrize(
    ("params", "style"),
    [
        ("38;5;1", "38;5;1"),
        ("91;42", "91;42"),
        ("38:2::1:2:3;1", "1;38;2;1;2;3"),
        ("48;2;1;2;3;2", "2;48;2;1;2;3"),
        ("4:3;58;5;9", "4:3;58:5:9"),
        ("1;2;22;3", "3"),
        ("4;4:0", ""),
        ("31;;4", "4"),
        ("38;5;999", ""),
        ("38", ""),
    ],
)
def test_a_style_keeps_the_form_of_its_colours(params, style):
    assert screen_of(f"\x1b[{params}mx").rows[0].styles[0] == style


def test_erasing_fills_with_the_background_alone():
    assert set(screen_of("\x1b[4;31;44m\x1b[K").rows[0].styles) == {"44"}


def test_a_link_outlasts_a_style_reset_and_cannot_hold_a_control():
    row = screen_of("\x1b]8;;http://a/b c\r\x1b\\x\x1b[my\x1b]8;;\x1b\\z").rows[0]
    assert row.ansi() == "\x1b]8;;http://a/b%20c%0D\x1b\\xy\x1b]8;;\x1b\\z"


def test_titles_and_folders_are_kept():
    screen = screen_of("\x1b]0;one\a\x1b[22t\x1b]2;two\n\a\x1b]7;file://host/a%20b\a\x1b[23t")
    assert (screen.title, screen.cwd) == ("one", "/a b")


def test_clearing_a_reported_status_takes_those_beneath_it():
    reports = "".join(
        f"\x1b]7501;{fields}\a"
        for fields in (
            "state=blocked:kind=permission:msg=b2s=",
            "state=working:id=a/b",
            "state=working:id=ab",
            "state=clear:id=a",
        )
    )
    assert screen_of(reports).reports == {
        "": Report("blocked", "permission", "ok"),
        "ab": Report("working", "", ""),
    }


def test_queries_are_answered_in_order():
    asked = "ab\x1b]11;?\x1b\\\x1b[6n\x1b[?2004h\x1b[?2004$p\x1b[>5u\x1b[?u\x1b]7501;?\a\x1b[c"
    assert screen_of(asked).replies == [
        "\x1b]11;rgb:0000/0000/0000\x1b\\",
        "\x1b[1;3R",
        "\x1b[?2004;1$y",
        "\x1b[?5u",
        "\x1b]7501;?\a",
        "\x1b[?62;22c",
    ]


def test_no_answer_echoes_what_a_program_chose():
    asked = "\x1b]0;rm -rf\a\x1b[21t\x1bP$qrm\r\x1b\\\x1bP+qrm\r\x1b\\\x1b]52;c;?\a"
    assert screen_of(asked).replies == ["\x1bP0$r\x1b\\", "\x1bP0+r\x1b\\"]


def test_one_mouse_mode_replaces_another():
    assert screen_of("\x1b[?1003h\x1b[?1000h").mode & modes.MOUSE == {modes.MOUSE_CLICKS}


def test_each_screen_has_its_own_keyboard_flags():
    assert screen_of("\x1b[>1u\x1b[?1049h\x1b[>7u\x1b[?1049l").kitty_flags == 1


def test_history_remembers_soft_wraps():
    screen = screen_of("0123456789abc\r\n1\r\n2\r\n3\r\n4")
    assert screen.history.lines == ["0123456789abc"]
    assert reading.read(screen, 6) == ["0123456789", "abc", "1", "2", "3", "4"]
    assert reading.read(screen, 5, unwrapped=True) == ["0123456789abc", "1", "2", "3", "4"]


def test_a_line_may_be_half_in_history():
    screen = screen_of("0123456789abc\r\n1\r\n2\r\n3")
    assert reading.read(screen, 9, unwrapped=True) == ["0123456789abc", "1", "2", "3"]


def test_a_region_at_the_top_scrolls_into_history_and_the_alternate_screen_does_not():
    assert screen_of("\x1b[1;2ra\r\nb\r\nc").history.lines == ["a"]
    assert screen_of("\x1b[?1049h" + "a\r\n" * 9).history.lines == []


def test_redrawing_leaves_one_copy_in_history_and_the_erased_lines_aside():
    old, new = [f"old {n}" for n in range(200)], [f"new {n}" for n in range(50)]
    redraw = "\x1b[2J\x1b[3J\x1b[H" + "\r\n".join(new)
    screen = emulate("\r\n".join(old), *[redraw] * 20, history=300).screen
    assert reading.read(screen, 999) == new
    assert reading.read_erased(screen, None) == old + new
    assert (
        len(
            emulate(
                *[f"{n}\x1b[2J\x1b[3J" for n in range(99)], history=9
            ).screen.history.erased.lines
        )
        == 9
    )


def test_a_resize_folds_lines_again_and_keeps_the_cursor_on_its_text():
    screen = emulate("\x1b[31m0123456789abc\x1b[m\r\n$ hello\b\b").screen
    screen.resize(4, 4)
    assert (screen.display, screen.cursor.x, screen.cursor.y) == (
        ["89ab", "c", "$ he", "llo"],
        1,
        3,
    )
    screen.resize(4, 20)
    assert [row.ansi() for row in screen.rows[:2]] == ["\x1b[31m0123456789abc\x1b[m", "$ hello"]
    assert (screen.cursor.x, screen.cursor.y, screen.history.lines) == (5, 1, [])


def test_the_main_screen_is_folded_again_under_the_alternate_one():
    stream = emulate("0123456789abc\x1b[?1049hvim")
    stream.screen.resize(4, 20)
    stream.feed("\x1b[?1049l!")
    assert stream.screen.display[0] == "0123456789abc!"
