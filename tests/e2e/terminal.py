"""Runs a command on a pseudo-terminal, and reads the screen as an emulator draws it."""
import fcntl
import os
import select
import struct
import subprocess
import termios
import time

from harness import missing

PATIENCE = 30


class Terminal:
    def __init__(self, work, *command, rows=30, columns=120, stdout=None, **variables):
        try:
            import pyte
        except ImportError:
            missing("python3-pyte")
        self.screen = pyte.Screen(columns, rows)
        self.stream, self.output = pyte.ByteStream(self.screen), b""
        self.master, slave = os.openpty()
        self.resize(rows, columns)
        # The emulator knows the Linux console's sequences.
        defaults = dict(TERM="linux", LC_ALL="C.UTF-8", NO_COLOR=None, LINES=None, COLUMNS=None)
        self.process = subprocess.Popen(
            [str(word) for word in command], cwd=work.path, env=work.environment(**{**defaults, **variables}),
            stdin=slave, stdout=stdout or slave, stderr=slave, start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()
        os.close(self.master)

    def resize(self, rows, columns):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.master, keys.encode())

    def read(self):
        """False once nothing has the terminal open."""
        try:
            data = os.read(self.master, 1 << 16) if select.select([self.master], [], [], 0.05)[0] else b""
        except OSError:
            return False
        self.output += data
        self.stream.feed(data)
        return True

    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display)

    def wait_for(self, *wanted):
        """Each is a text that must be on the screen, or a test of the screen's text."""
        deadline = time.monotonic() + PATIENCE
        while not all(one(self.text()) if callable(one) else one in self.text() for one in wanted):
            assert self.read() and time.monotonic() < deadline, f"no {wanted} in:\n{self.text()}"

    def finish(self):
        deadline = time.monotonic() + PATIENCE
        while self.read():
            assert time.monotonic() < deadline, self.text()
        return self.process.wait(PATIENCE)

    def style_of(self, words):
        row, line = next((row, line) for row, line in enumerate(self.screen.display) if words in line)
        cell = self.screen.buffer[row][line.index(words)]
        return cell.fg, cell.bold
