"""The images that the Docker sandbox runs. Each of ours is built on first use."""

import contextlib
import io
import os
import tarfile
from typing import NamedTuple

import docker
import docker.errors

from ..sandbox.protocol.harnesses import PROGRAMS
from ..support.errors import RunError
from ..support.files import digest_of
from ..support.locations import bundled
from ..support.terminal import log
from .worker import BOOTSTRAP, preparation

LABEL = "codegen-rerank"
ENGINE_ERRORS = (docker.errors.DockerException, OSError)  # requests' errors are OSErrors
OUR_IMAGES = {None: "Dockerfile", "bigcodebench": "bigcodebench.Dockerfile"}  # by `--image`
TOOLCHAIN_FOLDER = "/opt/toolchain"
_BASE = "CODEGEN_RERANK_BASE_IMAGE"


class _Contents(NamedTuple):
    """The arguments of sandbox/toolchain.Dockerfile. A release of Debian pins its packages."""

    base_image: str
    packages: str = ""
    setup: str = ""


_DEBIAN, _NODE = "debian:trixie-slim", "node:26-trixie-slim"
# Debian lacks this release of rand. If it cannot be fetched, the tasks that need it are broken.
_FETCH_RAND = (
    "cargo init --lib --name needs /tmp/needs && cd /tmp/needs && "
    "echo 'rand = \"=0.4.6\"' >>Cargo.toml && (CARGO_NET_RETRY=0 cargo fetch || true)"
)
_TOOLCHAINS = {
    "cpp": _Contents(_DEBIAN, "g++ binutils-gold libboost-dev libssl-dev"),
    "java": _Contents(_DEBIAN, "openjdk-21-jdk-headless libjavatuples-java"),
    "javascript": _Contents(_NODE, setup="npm install --global js-md5@0.11.0"),
    "typescript": _Contents(_NODE, setup="npm install --global typescript@5.9.3"),
    "go": _Contents(_DEBIAN, "golang-go golang-github-stretchr-testify-dev"),
    "rust": _Contents(
        _DEBIAN,
        "rustc cargo ca-certificates librust-regex-dev librust-md5-dev",
        _FETCH_RAND,
    ),
    "bash": _Contents(_DEBIAN, "bc mawk bsdextrautils"),
}


def python_image(client: docker.DockerClient, name: str | None) -> str:
    """The id of the image that `--image` names, or of our usual one."""
    if name in OUR_IMAGES:
        base = None if name else os.environ.get(_BASE)
        advice = (
            f"Without a registry, set {_BASE} to an image that has Python and the default "
            "libraries, or name your own with --image or --python."
        )
        return _built(
            client, "", OUR_IMAGES[name], {"BASE_IMAGE": base} if base else {}, {}, advice
        )
    try:
        with contextlib.suppress(docker.errors.ImageNotFound):
            return str(client.images.get(str(name)).id)
        log.info("Pulling %s", name)
        return str(client.images.pull(str(name)).id)
    except ENGINE_ERRORS as error:
        raise RunError(f"cannot get the image {name}: {reason_for(error)}") from None


def toolchain_image(client: docker.DockerClient, toolchain: str, users_image: str | None) -> str:
    """The id of a language's image. With the id of a user's own, it is built on that."""
    variable, contents = f"{_BASE}_{toolchain.upper()}", _TOOLCHAINS[toolchain]
    base = users_image or os.environ.get(variable) or contents.base_image
    arguments = {k.upper(): v for k, v in contents._replace(base_image=base)._asdict().items()}
    arguments["PROGRAM"] = PROGRAMS[toolchain]
    files = {
        "bootstrap.py": BOOTSTRAP,
        "start.json": preparation(toolchain, TOOLCHAIN_FOLDER, is_image=True).decode(),
    }
    advice = (
        f"Without a registry, set {variable} to an image that has python3 and "
        f"{PROGRAMS[toolchain]}, or use --sandbox local."
    )
    return _built(client, f"{toolchain}-", "toolchain.Dockerfile", arguments, files, advice)


def _built(
    client: docker.DockerClient,
    prefix: str,
    file_name: str,
    arguments: dict[str, str],
    files: dict[str, str],
    advice: str,
) -> str:
    files = files | {"Dockerfile": (bundled("sandbox") / file_name).read_text(encoding="utf-8")}
    tag = f"{LABEL}:{prefix}{digest_of([files, arguments])[:12]}"
    try:
        with contextlib.suppress(docker.errors.ImageNotFound):
            return str(client.images.get(tag).id)
        log.info("Building the sandbox image %s, once", tag)
        # An engine with no bridge can reach packages only through its host's network.
        has_bridge = any(each["Driver"] == "bridge" for each in client.api.networks())
        image, _ = client.images.build(
            fileobj=_archive(files),
            custom_context=True,
            tag=tag,
            buildargs=arguments,
            network_mode=None if has_bridge else "host",
            rm=True,
            forcerm=True,
        )
    except ENGINE_ERRORS as error:
        raise RunError(f"cannot build the image {tag}: {reason_for(error)}\n{advice}") from None
    return str(image.id)


def _archive(files: dict[str, str]) -> io.BytesIO:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data := text.encode())
            tar.addfile(entry, io.BytesIO(data))
    archive.seek(0)
    return archive


def reason_for(error: BaseException) -> str:
    """A failed build's last words say more than the command that failed."""
    said = [str(part.get("stream", "")).strip() for part in getattr(error, "build_log", ())]
    if complaints := [text for text in said if text.startswith("\x1b[91m")]:  # its standard error
        return complaints[-1].removeprefix("\x1b[91m").removesuffix("\x1b[0m").strip()[-300:]
    return str(getattr(error, "explanation", None) or error)[:300]
