"""The `app` command, which starts the Streamlit server."""

import os
import re
import secrets
import signal
import socket
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

import ptrgen
from ptrgen.cli.common import Device, Vocab, print_notice, stdout_console
from ptrgen.core.errors import InputError
from ptrgen.core.paths import APP_ROOT, RECORDED_MODELS, list_bundled_models
from ptrgen.server.config import CONFIG_ENV_VAR, ServerConfig

_DEFAULT_PORTS = range(8501, 8601)
_PANEL = "Classroom"  # the section of --help that lists the classroom options
# Streamlit flags that limit the memory and CPU time one client can consume.
_CLASSROOM_LIMIT_FLAGS = ("--server.maxWidgetStateSize=2", "--runner.fastReruns=false")
_CLASSROOM_MAX_UPLOAD_MB = 30


def launch_app(
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model",
            metavar="NAME_OR_PATH",
            help="A model to serve, or a run or directory of runs to follow. Repeatable.",
        ),
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, show_default="8501, or the next free one")
    ] = None,
    vocab: Vocab = None,
    device: Device = "auto",
    lessons: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Serve the lessons in this directory too.")
    ] = None,
    classroom: Annotated[
        bool, typer.Option("--classroom", help="Serve the local network.", rich_help_panel=_PANEL)
    ] = False,
    allow_uploads: Annotated[
        bool,
        typer.Option(
            "--allow-uploads", help="Visitors may upload and train.", rich_help_panel=_PANEL
        ),
    ] = False,
    host: Annotated[
        str | None,
        typer.Option(
            help="The address to listen on.", show_default="a private one", rich_help_panel=_PANEL
        ),
    ] = None,
    url: Annotated[
        str | None,
        typer.Option(help="The public URL, if behind a reverse proxy.", rich_help_panel=_PANEL),
    ] = None,
) -> None:
    """Open the app in a browser. Without --classroom, only this computer can reach it."""
    if not classroom and (host or url or allow_uploads):
        raise InputError("--host, --url and --allow-uploads require --classroom.")
    from ptrgen.server.model_registry import get_model_registry, list_runs

    # Load each --model now, so that an invalid file is reported in the terminal, not to a visitor.
    for model in set(models or []) - {*list_bundled_models(), *RECORDED_MODELS}:
        runs = list_runs(Path(model).expanduser())
        ptrgen.load(runs[0] if runs else model, "cpu", vocab)
    if device != "auto":
        from ptrgen.inference.device import select_device  # imports torch

        select_device(device)
    config = ServerConfig(
        models=tuple(models or []),
        vocab=vocab,
        device=device,
        lessons=lessons,
        allow_uploads=allow_uploads,
    )
    if lessons:
        from ptrgen.course.lesson_registry import validate_lesson_directory

        for warning in validate_lesson_directory(lessons, get_model_registry(config)):
            print_notice(warning)

    flags = [] if port is None else [f"--server.port={port}"]
    if classroom:
        config, flags = _configure_classroom(config, host, port, url)
    os.environ[CONFIG_ENV_VAR] = config.model_dump_json()
    # -P prevents files in the working directory from shadowing installed modules.
    command = [sys.executable, "-P", "-m", "streamlit", "run", str(APP_ROOT / "app.py"), *flags]
    if os.name == "posix":
        sys.stdout.flush()
        os.execv(sys.executable, command)  # replace this process, so signals reach the server
    signal.signal(signal.SIGINT, lambda *_: None)  # the server also receives Ctrl-C and exits
    raise typer.Exit(subprocess.call(command))


def _configure_classroom(
    config: ServerConfig, host: str | None, port: int | None, url: str | None
) -> tuple[ServerConfig, list[str]]:
    """Print the URLs and QR code; return the updated `config` and the Streamlit flags."""
    import segno

    from ptrgen.cli.lan_addresses import list_private_addresses

    host, *alternative_hosts = [host] if host else list_private_addresses()
    if host == "0.0.0.0" and not url:
        raise InputError("--host 0.0.0.0 requires --url, the URL that visitors open.")
    port = _find_free_port(host, _DEFAULT_PORTS if port is None else range(port, port + 1))
    url = (url or f"http://{host}:{port}").rstrip("/")
    if not (url_match := re.match(r"https?://([\w.-]+)(:\d+)?(/[\w./-]*)?$", url)):
        raise InputError(f"--url must look like https://example.org/ptrgen, not {url!r}.")
    teacher_key = secrets.token_urlsafe(9)

    segno.make_qr(url).terminal(compact=True, border=2)
    stdout_console.print(
        f"The class opens:  {url}\nYou open:         {url}/?key={teacher_key}", soft_wrap=True
    )
    if alternative_hosts:
        stdout_console.print(
            f"If they cannot connect, try --host with {' or '.join(alternative_hosts)}."
        )
    flags = [
        f"--server.address={host}",
        f"--server.port={port}",
        f"--server.allowedHosts={url_match[1]}",
        f"--server.baseUrlPath={url_match[3] or ''}",
        "--server.headless=true",
        "--logger.hideWelcomeMessage=true",
        *_CLASSROOM_LIMIT_FLAGS,
    ]
    if not config.allow_uploads:
        flags.append(f"--server.maxUploadSize={_CLASSROOM_MAX_UPLOAD_MB}")
    # Many short requests finish sooner concurrently on one thread each than serially on all cores.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    return config.model_copy(update={"class_url": url, "teacher_key": teacher_key}), flags


def _find_free_port(host: str, ports: range) -> int:
    for port in ports:
        try:
            socket.create_server((host, port)).close()
        except OSError as error:
            reason = str(error.strerror).partition(" (while")[0]
        else:
            return port
    raise InputError(f"Cannot listen on {host}, port {ports[0]}: {reason}.")
