# SPDX-License-Identifier: Apache-2.0
"""Debian's Soong, run on our Android.bp files with the workstation's libraries."""

import json
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tools import apt, cache, lint, paths, soong_stand_ins, tidy
from tools.process import JOBS, DevError, run

PROJECT = "device/generic/sdcardfs-ext"

_PACKAGES = (
    *("golang-1.19-go", "golang-android-soong-dev", "golang-github-google-blueprint-dev"),
    "golang-github-golang-protobuf-1-3-dev",
)
_GOPATH = Path("/usr/share/gocode")
_MODULE_TYPES = ("cc", "etc", "genrule")

# Debian's Soong is from 2020. It gets our files without what has been added to the language since.
_NEWER_SYNTAX = re.compile(
    r"^(?:package|license) \{\n.*?^\}\n|^ +data_bins: \[.*?\],\n|^ +unit_test: \w+,\n"
    r"|^ +licenses: \[.*?\],\n",
    re.MULTILINE | re.DOTALL,
)
_LIBBPF_PROG = re.compile(r"^libbpf_prog( \{\n.*?)^ +header_libs: .*?\],\n", re.M | re.DOTALL)
_VARIABLES = {
    "HostArch": "x86_64",
    "Platform_sdk_version": 30,
    "Platform_sdk_codename": "REL",
    "Platform_sdk_final": True,
    "VendorVars": {"sdcardfs_ext": {"host_libfuse": "true", "libbpf": "true"}},
}


def soong_build() -> Path:
    """Debian's own soong_build knows no module types, so this links them in."""

    def produce(directory: Path) -> None:
        apt.install(_PACKAGES)
        main = directory / "main"
        shutil.copytree(_GOPATH / "src/android/soong/cmd/soong_build", main)
        imports = "".join(f'import _ "android/soong/{name}"\n' for name in _MODULE_TYPES)
        (main / "module_types.go").write_text(f"package main\n{imports}")
        go = {"GO111MODULE": "off", "GOPATH": str(_GOPATH), "GOCACHE": str(main / "cache")}
        go |= {"GOROOT": "/usr/lib/go-1.19", "GOFLAGS": "", "CGO_ENABLED": "0"}
        run([f"{go['GOROOT']}/bin/go", "build", "-o", "../soong_build"], cwd=main, env=go)
        shutil.rmtree(main)

    return cache.step("soong", "building Soong", produce, _MODULE_TYPES) / "soong_build"


def project_files() -> dict[str, bytes]:
    return {name: (paths.ROOT / name).read_bytes() for name in lint.source_files()}


@dataclass(frozen=True)
class Tree:
    """An Android source tree that holds this project and stand-ins for the rest."""

    top: Path

    def analyse(self, project: Mapping[str, bytes]) -> None:
        files = {name: text.encode() for name, text in soong_stand_ins.files().items()}
        for name, content in project.items():
            is_blueprint = Path(name).name == "Android.bp"
            files[f"{PROJECT}/{name}"] = _for_old_soong(content) if is_blueprint else content
        self._sync(files)
        soong_stand_ins.link_libraries(self.top)

        out = self.top / "out"
        out.mkdir(exist_ok=True)
        blueprints = sorted(name for name in files if Path(name).name == "Android.bp")
        (out / "blueprints").write_text("\n".join(blueprints))
        (out / "soong.variables").write_text(json.dumps(_VARIABLES))
        # It finds the tree's tools from its own place.
        shutil.copy2(soong_build(), out)
        arguments = ["-b", "out", "-n", "out", "-l", "out/blueprints", "-o", "out/build.ninja"]
        self._run("out/soong_build", *arguments, "Android.bp")

    def sources(self) -> set[str]:
        """The project's files that some module compiles."""
        return {source for source, _ in self.objects()}

    def objects(self) -> list[tuple[str, str]]:
        """Each of those with its object file, whose path names the module."""
        return [
            (str(Path(rule["file"]).relative_to(PROJECT)), rule["output"])
            for rule in json.loads(self._ninja("-t", "compdb"))
            if rule["output"].endswith(".o") and Path(rule["file"]).is_relative_to(PROJECT)
        ]

    def build(self, program: str) -> Path:
        target = f"out/host/linux-x86/bin/{program}"
        self._ninja(f"-j{JOBS}", target)
        return self.top / target

    def _ninja(self, *arguments: str) -> str:
        return self._run("ninja", "-f", "out/build.ninja", *arguments)

    def _run(self, *command: str) -> str:
        try:
            return run(command, cwd=self.top)
        except DevError as error:
            # pytest prints notes.
            error.add_note(error.output)
            raise

    def _sync(self, files: Mapping[str, bytes]) -> None:
        """Leaves unchanged files untouched, so that ninja rebuilds only what differs."""
        for file in list((self.top / PROJECT).rglob("*")):
            if file.is_file() and str(file.relative_to(self.top)) not in files:
                file.unlink()
        for name, content in files.items():
            file = self.top / name
            if not file.is_file() or file.read_bytes() != content:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)
                if content.startswith(b"#!"):
                    file.chmod(0o755)


@contextmanager
def cached_tree() -> Iterator[Tree]:
    """In the cache, because the Soong of a real tree would find Android.bp files under out/."""
    with cache.locked(paths.cache_dir() / "locks" / "soong-tree"):
        yield Tree(paths.cache_dir() / f"soong-tree-{cache.digest(soong_stand_ins.identity())}")


def cmake_sources() -> set[str]:
    return {source for source, _ in cmake_objects()}


def cmake_objects() -> list[tuple[str, str]]:
    """Each source with its object file, whose path names the target."""
    units = json.loads((paths.cmake_dir() / "compile_commands.json").read_text())
    return [
        (str(Path(unit["file"]).relative_to(paths.ROOT)), tidy.object_of(unit)) for unit in units
    ]


def drift(soong: set[str], cmake: set[str]) -> list[str]:
    return [f"only Soong compiles {file}" for file in sorted(soong - cmake)] + [
        f"only CMake compiles {file}" for file in sorted(cmake - soong)
    ]


def _for_old_soong(blueprint: bytes) -> bytes:
    text = _LIBBPF_PROG.sub(r"filegroup\1", blueprint.decode())
    # Blank lines keep the line numbers in Soong's messages right.
    return _NEWER_SYNTAX.sub(lambda cut: "\n" * cut[0].count("\n"), text).encode()
