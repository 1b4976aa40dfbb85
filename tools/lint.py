# SPDX-License-Identifier: Apache-2.0
"""./dev lint: each kind of file under its own checker."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from tools import apt, build, layers, linux, paths, tidy, venv
from tools.process import Command, DevError, capture, run
from tools.series import KERNEL_DIR

_PACKAGES = ("blueprint-tools", "clang-format-19", "clang-tidy-19", "shellcheck")
# Their job is to test the version, and to define other kernels' macros as they are there.
_COMPAT = ("kernel/fs/fuse/extfuse_compat.h", "ksfs/kernel/compat.h")
_COMPAT_IGNORES = (
    "LINUX_VERSION_CODE,CONSTANT_COMPARISON,"
    "MACRO_ARG_UNUSED,COMPLEX_MACRO,MULTISTATEMENT_MACRO_USE_DO_WHILE"
)
_EXAMPLES = ("bindfs", "loggedfs", "mergerfs", "stackfs")
_BPF_FOLDERS = ("bpf_progs/", *(f"examples/{name}/bpf/" for name in _EXAMPLES))
_KERNEL_FOLDERS = ("kernel/", "ksfs/include/", "ksfs/kernel/", *_BPF_FOLDERS)


@dataclass(frozen=True)
class Sources:
    """Paths from the checkout's root, by the rules that apply to them."""

    user_c: list[str]
    kernel_c: list[str]
    patches: list[str]
    python: list[str]
    shell: list[str]
    blueprints: list[str]

    @staticmethod
    def classify(files: Sequence[str]) -> "Sources":
        def having(*suffixes: str) -> list[str]:
            return [file for file in files if file.endswith(suffixes)]

        kernel_c = [f for f in having(".c", ".h") if f.startswith(_KERNEL_FOLDERS)]
        return Sources(
            user_c=[file for file in having(".c", ".cpp", ".h") if file not in kernel_c],
            kernel_c=kernel_c + [file for file in having(".rst") if file.startswith("kernel/")],
            patches=[file for file in having(".patch") if file.startswith("kernel/")],
            python=having(".py"),
            shell=having(".sh") + [file for file in files if file in ("dev", ".ci/run")],
            blueprints=[file for file in files if PurePath(file).name == "Android.bp"],
        )


def source_files() -> list[str]:
    """Tracked files, and untracked ones that are not ignored."""
    git = ["git", "-c", f"safe.directory={paths.ROOT}", "ls-files", "-z", "--exclude-standard"]
    listing = run(
        [*git, "--cached", "--others"],
        cwd=paths.ROOT,
        failure="git cannot list the sources: run this in a clone of the repository",
    )
    files = {paths.ROOT / name for name in listing.split("\0")}
    return sorted(
        str(file.relative_to(paths.ROOT))
        for file in files
        if file.is_file() and not file.is_relative_to(paths.out_dir())
    )


def is_python_test(file: str) -> bool:
    path = PurePath(file)
    return path.suffix == ".py" and (path.name.startswith("test_") or path.stem.endswith("_test"))


def _selection(places: Sequence[Path]) -> list[str]:
    """The sources that are, or are in, one of `places`."""
    files = source_files()
    selected: set[str] = set()
    for place in places:
        found = {file for file in files if (paths.ROOT / file).is_relative_to(place.resolve())}
        if not found:
            raise DevError(f"{place} is not a file or folder of the project")
        selected |= found
    return sorted(selected)


def checks(*, fix: bool = False, only: Sequence[Path] = ()) -> dict[str, Callable[[], None]]:
    """The checks by name. Each raises DevError with its findings."""
    build.prepare_host()
    apt.install(_PACKAGES)
    sources = Sources.classify(_selection(only) if only else source_files())
    return {
        "clang-format": lambda: _clang_format(sources.user_c, fix),
        "checkpatch": lambda: _checkpatch(sources.kernel_c, sources.patches),
        "layers": lambda: _layers(sources.user_c + sources.kernel_c),
        "ruff": lambda: _ruff(sources.python, fix),
        "mypy": lambda: _mypy(sources.python),
        "shellcheck": lambda: _fail_on(_findings(["shellcheck"], sources.shell)),
        "bpfmt": lambda: _bpfmt(sources.blueprints, fix),
        "clang-tidy": lambda: _fail_on(tidy.check(sources.user_c)),
    }


def _findings(command: Command, files: Sequence[str], cwd: Path = paths.ROOT) -> str:
    if not files:
        return ""
    result = capture([*command, *files], cwd=cwd)
    return (result.stdout or f"exit status {result.returncode}\n") if result.returncode else ""


def _fail_on(findings: str, message: str = "see the findings above") -> None:
    if findings:
        raise DevError(message, findings)


def _clang_format(files: Sequence[str], fix: bool) -> None:
    mode = ["-i"] if fix else ["--dry-run", "--Werror", "--ferror-limit=2"]
    _fail_on(_findings(["clang-format-19", *mode], files), "run ./dev lint --fix")


def _checkpatch(files: Sequence[str], patches: Sequence[str]) -> None:
    checkpatch: Command = [
        *("perl", linux.source() / "scripts/checkpatch.pl"),
        *("--no-tree", "--strict", "--terse", "--no-summary", "--show-types"),
        # Whoever sends the series upstream certifies its origin.
        "--no-signoff",
    ]
    findings = _findings(checkpatch, [f.removeprefix("kernel/") for f in patches], KERNEL_DIR)
    # From inside each folder: checkpatch knows a uapi header by its path, and reads
    # .checkpatch.conf from the working directory. BPF programs have no BIT().
    for folder in _KERNEL_FOLDERS:
        options = ["--ignore=BIT_MACRO"] if folder in _BPF_FOLDERS else []
        for compat, ignores in ((False, options), (True, [f"--ignore={_COMPAT_IGNORES}"])):
            chosen = [f for f in files if f.startswith(folder) and (f in _COMPAT) == compat]
            inside = [file.removeprefix(folder) for file in chosen]
            findings += _findings([*checkpatch, *ignores, "--file"], inside, paths.ROOT / folder)
    _fail_on(findings)


def _layers(files: Sequence[str]) -> None:
    findings = layers.check(paths.ROOT, [file for file in files if not file.startswith("kernel/")])
    _fail_on("".join(f"{line}\n" for line in findings), "see tools/layers.py for the order")


def _ruff(files: Sequence[str], fix: bool) -> None:
    ruff = venv.program("ruff")
    check: Command = [ruff, "check", "--no-cache", "--output-format=concise"]
    if fix:
        _findings([*check, "--fix-only"], files)
    layout = _findings([ruff, "format", "--no-cache", *([] if fix else ["--check"])], files)
    _fail_on(layout + _findings(check, files))


def _mypy(files: Sequence[str]) -> None:
    # The helper scripts in the top-level tests/ have types; those in a component's tests/ do not.
    typed = [
        file
        for file in files
        if not is_python_test(file) and not {"tests", "conftest.py"} & set(PurePath(file).parts[1:])
    ]
    _fail_on(_findings([venv.program("mypy"), f"--cache-dir={paths.out_dir()}/mypy"], typed))


def _bpfmt(files: Sequence[str], fix: bool) -> None:
    if files:
        # It lists the unformatted files and still exits 0.
        listed = run(["bpfmt", "-w" if fix else "-l", *files], cwd=paths.ROOT)
        _fail_on(listed, "run ./dev lint --fix")
