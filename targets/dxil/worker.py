"""Calls functions in another process, so that native code that crashes or hangs ends only that."""

import atexit
import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any, TypeVar

from mir.errors import Refusal

Result = TypeVar("Result")


class Worker:
    """Its process starts at the first call, and is replaced after a call that fails."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.process: subprocess.Popen[bytes] | None = None
        self.lock = threading.Lock()
        atexit.register(self.stop)

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        with self.lock:
            return self._exchange(function, arguments)

    def _exchange(self, function: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
        process = self.process = self.process or _start()
        assert process.stdin and process.stdout
        try:
            pickle.dump((function, arguments), process.stdin)
            process.stdin.flush()
            answer: Result | Exception = pickle.load(process.stdout)
            if isinstance(answer, Exception):
                raise answer
        except BaseException as error:
            has_died = isinstance(error, EOFError | BrokenPipeError)
            status = process.wait() if has_died else 0
            self.stop()
            if not has_died:
                raise
            cause = signal.strsignal(-status) if status < 0 else f"status {status}"
            raise Refusal(f"{self.name} crashed: {cause}") from None
        return answer

    def stop(self) -> None:
        if self.process:
            with contextlib.suppress(BrokenPipeError), self.process:
                self.process.kill()
            self.process = None


def _start() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"import {__name__} as worker; worker.serve()"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )


def serve() -> None:
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        try:
            function, arguments = pickle.load(sys.stdin.buffer)
            answer = function(*arguments)
        except Exception as error:
            error.add_note(traceback.format_exc())
            answer = error
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.flush()
