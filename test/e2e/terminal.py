"""A command on a pseudo-terminal of its own, as a person would run it."""
import contextlib
import fcntl
import os
import subprocess
import termios

from harness import PATIENCE, wait_until


class Terminal:
    def __init__(self, *command, env=None):
        self._master, slave = os.openpty()
        self.process = subprocess.Popen(
            [str(word) for word in command], stdin=slave, stdout=slave, stderr=slave,
            env={**os.environ, "TERM": "xterm", **(env or {})}, start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        os.close(slave)
        os.set_blocking(self._master, False)
        self._shown = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self._master)
        self.process.wait(PATIENCE)

    @property
    def screen(self):
        """All that has been written so far."""
        with contextlib.suppress(OSError):
            while chunk := os.read(self._master, 65536):
                self._shown += chunk
        return self._shown.decode(errors="replace")

    def type(self, keys):
        os.write(self._master, keys.encode())

    def resize(self, rows, columns):
        termios.tcsetwinsize(self._master, (rows, columns))

    def expect(self, text, count=1):
        try:
            wait_until(lambda: self.screen.count(text) >= count)
        except AssertionError:
            raise AssertionError(f"{text!r} is not in {self.screen!r}") from None

    def wait(self):
        wait_until(lambda: self.screen is not None and self.process.poll() is not None, "its end")
        return self.process.returncode
