"""A worker process for calls into ONNX Runtime, which some graphs crash or keep busy for ever."""

import faulthandler
import multiprocessing
import os
import resource
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import ParamSpec, Self, TypeVar

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class WorkerLostError(Exception):
    """The call killed the worker or outlasted its time."""


def _serve(connection: Connection, parent_end: Connection, spare_bytes: int) -> None:
    parent_end.close()
    faulthandler.disable()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    with open("/proc/self/statm", encoding="ascii") as usage:
        limit = int(usage.read().split()[0]) * resource.getpagesize() + spare_bytes
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    while True:
        try:
            function, args, kwargs = connection.recv()
        except EOFError:
            return
        try:
            connection.send((function(*args, **kwargs), None))
        except Exception as error:
            error.add_note(traceback.format_exc())
            connection.send((None, error))


class Sandbox:
    """Calls module-level functions in a child process, and starts a new one when it is lost."""

    def __init__(self, seconds: float = 20, spare_bytes: int = 1 << 29) -> None:
        self._seconds = seconds
        self._spare_bytes = spare_bytes
        self._worker: tuple[BaseProcess, Connection] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def call(
        self,
        function: Callable[Parameters, Result],
        *args: Parameters.args,
        **kwargs: Parameters.kwargs,
    ) -> Result:
        connection = self._connection()
        result: Result
        try:
            connection.send((function, args, kwargs))
            if not connection.poll(self._seconds):
                self.stop()
                raise WorkerLostError("ONNX Runtime did not finish")
            result, error = connection.recv()
        except (EOFError, ConnectionError) as lost:
            self.stop()
            raise WorkerLostError("ONNX Runtime crashed") from lost
        if error is not None:
            raise error
        return result

    def stop(self) -> None:
        if self._worker is not None:
            process, connection = self._worker
            connection.close()
            process.kill()
            process.join()
            self._worker = None

    def _connection(self) -> Connection:
        if self._worker is None:
            ours, theirs = multiprocessing.Pipe()
            process = multiprocessing.get_context("fork").Process(
                target=_serve, args=(theirs, ours, self._spare_bytes), daemon=True
            )
            process.start()
            theirs.close()
            self._worker = process, ours
        return self._worker[1]
