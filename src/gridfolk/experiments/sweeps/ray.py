"""Training on a Ray cluster that shares no disk with this machine.

A task gets its run folder as an argument and returns it finished. On the way it posts each checkpoint to
a mailbox, from which this process copies it into the real folder. So a task that is lost is simply sent
again with the folder as it then stands.
"""

import importlib.util
import os
import socket
import tempfile
import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import gridfolk
from gridfolk._base.errors import InputError, MissingExtraError, StateError, StorageError
from gridfolk._base.files import atomic_write
from gridfolk.experiments.runs.folder import RunFolder
from gridfolk.experiments.sweeps.manifest import stays_inside
from gridfolk.experiments.sweeps.progress import SweepProgress
from gridfolk.experiments.sweeps.worker import CRASH_HINT, WorkItem, describe, fail, train_folder
from gridfolk.experiments.training.signals import Stopped, StopRequest

Files = dict[str, bytes]
"""A folder's contents, by their paths in it."""

_MOST_LOSSES = 3
_CONNECT_SECONDS = 10.0
_PATIENCE_SECONDS = 0.25
_SAVING_SECONDS = 60.0


@contextmanager
def connection(address: str) -> Iterator[None]:
    """Join the cluster. Never start one: Ray would then contact addresses that the user has not named."""
    if address == "auto":
        # Ray would look there itself, and take `local` as leave to start a cluster.
        address = os.environ.get("RAY_ADDRESS") or address
    host_and_port = None if address == "auto" else _split_address(address)
    try:
        import ray
    except ImportError:
        raise MissingExtraError.naming("ray", "--ray") from None
    if ray.is_initialized():
        yield
        return
    if address.startswith("ray://") and importlib.util.find_spec("grpc") is None:
        raise MissingExtraError("a ray:// address needs Ray Client: run pip install 'ray[client]'")
    try:
        # Ray itself would keep trying for minutes.
        if host_and_port is not None:
            socket.create_connection(host_and_port, _CONNECT_SECONDS).close()
        ray.init(address, logging_level="error")
    except (OSError, RuntimeError, ValueError, ImportError) as error:
        raise InputError(f"cannot join a cluster at {address}: {error}", ["ray"]) from None
    try:
        yield
    finally:
        ray.shutdown()


def _split_address(address: str) -> tuple[str, int]:
    with suppress(ValueError, TypeError):
        parts = urlsplit(address if "://" in address else f"//{address}")
        if parts.scheme in ("", "ray") and parts.hostname and parts.port:
            return parts.hostname, parts.port
    cause = f"must be HOST:PORT, ray://HOST:PORT or auto, for a cluster that is running, not {address!r}"
    raise InputError(cause, ["ray"])


class RayPool:
    def __init__(self, items: Sequence[WorkItem], workers: int | None) -> None:
        import ray

        self._ray, self._workers = ray, workers
        self._waiting = deque(items)
        self._running: dict[Any, WorkItem] = {}
        self._losses: Counter[WorkItem] = Counter()
        """Since each run's last checkpoint."""
        self._cpu_task = ray.remote(max_retries=0)(_train_copy)
        # Only the end of its process frees a GPU's memory, and `options` cannot ask for that.
        self._gpu_task = ray.remote(max_retries=0, num_gpus=1, max_calls=1)(_train_copy)
        self._mailbox = ray.remote(num_cpus=0, max_restarts=-1, max_task_retries=-1)(_Mailbox).remote()

    def __str__(self) -> str:
        return f"a Ray cluster with {self._cores()} cores"

    def run(self, stop: StopRequest, progress: SweepProgress) -> None:
        try:
            while (self._waiting or self._running) and not stop.signal_number:
                self._fail_unplaceable(progress)
                self._dispatch()
                self._collect(stop, progress)
                progress.wait_for(self._running.values())
            # A cancelled task is interrupted as by Ctrl-C, so it saves first.
            for task in self._running:
                self._ray.cancel(task, recursive=False)
            deadline = time.monotonic() + _SAVING_SECONDS
            while self._running and time.monotonic() < deadline:
                self._collect(stop, progress)
        except (self._ray.exceptions.RayError, ConnectionError) as error:
            raise StateError(f"the Ray cluster has failed; sweep again to resume. {error}") from None
        finally:
            with suppress(self._ray.exceptions.RayError, ConnectionError):
                for task in self._running:
                    self._ray.cancel(task, force=True)
                self._ray.kill(self._mailbox)

    def _cores(self) -> int:
        return int(self._ray.cluster_resources().get("CPU", 0))

    def _fail_unplaceable(self, progress: SweepProgress) -> None:
        """Ray would keep them waiting for ever. Asked again and again, as nodes may leave."""
        nodes = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
        sizes = {(node.get("CPU", 0), node.get("GPU", 0)) for node in nodes}

        def fits(item: WorkItem) -> bool:
            return any(cores >= item.threads and gpus >= item.needs_gpu for cores, gpus in sizes)

        unplaceable = [item for item in (*self._running.values(), *self._waiting) if not fits(item)]
        for task in [task for task, item in self._running.items() if not fits(item)]:
            self._ray.cancel(task, force=True)
            del self._running[task]
        self._waiting = deque(filter(fits, self._waiting))
        for item in unplaceable:
            needs = f"{item.threads} core{'s' * (item.threads > 1)}{' and a GPU' * item.needs_gpu}"
            progress.end(item, fail(item.folder, StateError(f"no node of the cluster has {needs}")))

    def _dispatch(self) -> None:
        # More than can run, so that an autoscaler sees demand; not all, as each holds a checkpoint.
        while self._waiting and len(self._running) < (self._workers or 2 * self._cores() + 1):
            item = self._waiting.popleft()
            task = (self._gpu_task if item.needs_gpu else self._cpu_task).options(num_cpus=item.threads)
            files, name = _pack(item.folder), str(item.folder.path)
            self._running[task.remote(name, files, self._mailbox, gridfolk.__version__)] = item

    def _collect(self, stop: StopRequest, progress: SweepProgress) -> None:
        ended, _ = self._ray.wait(list(self._running), timeout=_PATIENCE_SECONDS)
        mail = self._ray.get(self._mailbox.take.remote())
        for item in self._running.values():
            if (files := mail.get(str(item.folder.path))) is not None:
                _unpack(files, item.folder)
                del self._losses[item]
        for task in ended:
            item = self._running.pop(task)
            try:
                files, error = self._ray.get(task)
            except self._ray.exceptions.RayError as loss:
                if not stop.signal_number:
                    self._after_loss(item, loss, progress)
            else:
                _unpack(files, item.folder)
                progress.end(item, error)

    def _after_loss(self, item: WorkItem, loss: Exception, progress: SweepProgress) -> None:
        self._losses[item] += 1
        if self._losses[item] < _MOST_LOSSES:
            self._waiting.appendleft(item)
        else:
            cause = describe(getattr(loss, "cause", loss)).strip().splitlines()
            hint = f". {CRASH_HINT}" if isinstance(loss, self._ray.exceptions.WorkerCrashedError) else ""
            lost = StateError(f"its worker was lost {_MOST_LOSSES} times in a row ({cause[0]}){hint}")
            progress.end(item, fail(item.folder, lost))


class _Mailbox:
    """The newest checkpoint of each run that this process has not yet fetched."""

    def __init__(self) -> None:
        self._mail: dict[str, Files] = {}

    def post(self, name: str, files: Files) -> None:
        self._mail[name] = files

    def take(self) -> dict[str, Files]:
        mail, self._mail = self._mail, {}
        return mail


def _train_copy(name: str, files: Files, mailbox: Any, version: str) -> tuple[Files, str | None]:
    """Runs on the cluster. Gives the files that are new or have changed, and the cause of a failure."""
    import ray

    with tempfile.TemporaryDirectory(prefix="gridfolk-") as scratch:
        folder = RunFolder(scratch)
        _unpack(files, folder)

        def post() -> Any:
            saved = (folder.checkpoint, folder.policy, folder.metrics, *folder.stages.rglob("[!.]*"))
            return mailbox.post.remote(name, _pack(folder, saved))

        if gridfolk.__version__ == version:
            try:
                # It does not wait for the post: Ray would lend a waiting task's cores to another run.
                error = train_folder(folder, post)
            except Stopped:
                # Posts arrive in order, so after this one the last checkpoint is safe.
                ray.get(post())
                raise
        else:
            error = fail(folder, StateError(f"a node has gridfolk {gridfolk.__version__}, not {version}"))
        return {path: data for path, data in _pack(folder).items() if data != files.get(path)}, error


def _pack(folder: RunFolder, paths: Iterable[Path] | None = None) -> Files:
    spare = folder.previous_checkpoint if folder.checkpoint.exists() else None
    named = {path.relative_to(folder.path).as_posix(): path for path in paths or folder.path.rglob("*")}
    return {
        name: path.read_bytes()
        for name, path in named.items()
        if path.is_file() and path != spare and not name.startswith(".") and "__pycache__" not in name
    }


def _unpack(files: Files, folder: RunFolder) -> None:
    with folder.locked():
        # `result.json` goes last, as it says that the run is finished.
        for name in sorted(
            files, key=lambda name: (name == folder.result.name, name.endswith(folder.result.name))
        ):
            if not stays_inside(name):
                raise StorageError(f"{folder.path}: the cluster sent a file for {name}, outside the run")
            path = folder.path / name
            atomic_write(path, files[name], folder.previous_checkpoint if path == folder.checkpoint else None)
