"""The real command in a pseudo-terminal, and what a terminal would show of it."""

import re
import time

import pexpect
import pyte

from tests.support import COMMAND, PATIENCE

ESC, SHIFT_TAB, ALT_ENTER, UP, DOWN = "\x1b", "\x1b[Z", "\x1b\r", "\x1b[A", "\x1b[B"


def bracketed(text):
    return f"\x1b[200~{text}\x1b[201~"


class _Screen(pyte.Screen):
    """It keeps the rows that scroll off its top."""

    def __init__(self, columns, rows):
        super().__init__(columns, rows)
        self.scrolled = []

    def index(self):
        if self.cursor.y == self.lines - 1:
            self.scrolled.append([self.buffer[0][x] for x in range(self.columns)])
        super().index()


class Emulator:
    def __init__(self, byline, *arguments, columns=80, rows=24, **environment):
        unset = ("NO_COLOR", "COLUMNS", "LINES")
        env = {name: value for name, value in byline.env.items() if name not in unset}
        self.child = pexpect.spawn(
            COMMAND[0],
            [*COMMAND[1:], *arguments],
            cwd=byline.workspace,
            env=env | {"TERM": "xterm-256color", "LC_ALL": "C.UTF-8"} | environment,
            dimensions=(rows, columns),
        )
        self.child.delaybeforesend = None
        self.screen, self.raw = _Screen(columns, rows), b""
        self._stream = pyte.ByteStream(self.screen)

    @property
    def rows(self):
        screen = self.screen
        shown = [[screen.buffer[y][x] for x in range(screen.columns)] for y in range(screen.lines)]
        return screen.scrolled + shown

    @property
    def text(self):
        """The scrollback and the screen."""
        return "\n".join("".join(it.data for it in row).rstrip() for row in self.rows).rstrip()

    @property
    def cursor_line(self):
        return self.screen.display[self.screen.cursor.y].rstrip()

    def cell(self, text):
        """The first of the cells that last showed `text`."""
        for row in reversed(self.rows):
            if (column := "".join(it.data or " " for it in row).find(text)) >= 0:
                return row[column]
        raise AssertionError(f"{text!r} is not in:\n{self.text}")

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while self._read(0) or not condition():
            assert time.monotonic() < deadline, f"it never happened:\n{self.text}"
            if not self._read(0.05) and self.child.flag_eof:
                assert condition(), f"the command ended:\n{self.text}"

    def sees(self, pattern):
        self.until(lambda: re.search(pattern, self.text, re.MULTILINE))

    def prompts(self, line="you>"):
        self.until(lambda: self.cursor_line == line)

    def press(self, keys):
        self.child.send(keys)

    def enter(self, line, prompt="you>"):
        """It waits for each step to show, so that no two can run together as a paste."""
        self.prompts(prompt)
        self.press(line)
        self.prompts(f"{prompt} {line}")
        self.submit()

    def submit(self):
        before = self.cursor_line
        self.press("\r")
        self.until(lambda: self.cursor_line != before)

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        self.child.setwinsize(rows, columns)

    def finish(self):
        self.until(lambda: self.child.flag_eof)
        self.child.close()
        assert "Traceback" not in self.text, self.text
        return self.child.exitstatus

    def _read(self, seconds):
        try:
            data = self.child.read_nonblocking(65536, seconds)
        except (pexpect.TIMEOUT, pexpect.EOF):
            return False
        self.raw += data
        self._stream.feed(data)
        return True
