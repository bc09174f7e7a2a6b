"""A real llama.cpp server on loopback, for tests and benchmarks."""

import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

from scripts.write_gguf import write_gguf

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
INSTALLED = shutil.which("llama-server") is not None
NOT_INSTALLED = "llama-server is not on PATH (conda-forge's llama.cpp has it)"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def llama_server(*options, model=SMOLLM2):
    """Serve `model` in float32 under the name `smollm2`, and yield its base URL."""
    weights = Path(tempfile.gettempdir()) / f"evenhand-{model.rpartition('/')[2]}-f32.gguf"
    if not weights.exists():
        write_gguf(model, weights)
    port = free_port()
    command = ["llama-server", "-m", weights, "-a", "smollm2", "--host", "127.0.0.1", "--port", str(port)]
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen([*command, *options], stdout=log, stderr=log) as server,
    ):
        try:
            deadline = time.monotonic() + 120
            while not _is_ready(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(f"llama-server did not start:\n{log.read().decode('utf-8')[-2000:]}")
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def _is_ready(port):
    with suppress(OSError), closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False
