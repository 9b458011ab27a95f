"""abi-dumper's account of the library, and abi-compliance-checker's verdict on two of them."""

import re
import subprocess
import tempfile
from pathlib import Path

from abi_listing import Headers


def exported(library: Path) -> dict[str, str]:
    """Each symbol that the library exports, with its version or ""."""
    table = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    symbols = [line.split()[2] for line in table.splitlines() if line.split()[1] != "A"]
    return {symbol.partition("@")[0]: symbol.partition("@@")[2] for symbol in symbols}


def build_shell(headers: Headers, versions: dict[str, str], folder: Path) -> Path:
    """Builds a library of empty functions, with the headers' signatures and these versions."""
    declared = re.findall(r"^VP_EXPORT ([^;(]*\b(\w+)\([^;]*);", headers.text(), re.MULTILINE)
    code = "".join(f"{signature} {{}}\n" for signature, name in declared if name in versions)
    script = ""
    for version in sorted(set(versions.values())):
        names = "".join(f"{name}; " for name in versions if versions[name] == version)
        script += f"{version} {{ {names}}};\n"
    (folder / "shell.c").write_text(headers.source() + code)
    (folder / "shell.map").write_text(script)
    command = ["gcc", "-w", "-g", "-Og", "-shared", "-fPIC", "-Wl,--version-script=shell.map"]
    command += [f"-I{headers.include}", f"-I{headers.dlpack}", "shell.c", "-o", "libvp.so.1"]
    subprocess.run(command, cwd=folder, check=True)
    return folder / "libvp.so.1"


def write(library: Path, headers: Headers, to: Path) -> None:
    """Dumps an empty shell with the library's exports. Given the library itself, the tool follows
    each handle into the private types, and even confuses int64_t with a private atomic one."""
    with tempfile.TemporaryDirectory() as folder:
        shell = build_shell(headers, exported(library), Path(folder))
        command = ["abi-dumper", str(shell), "-o", str(to), "-lver", "1", "-sort", "-quiet"]
        command += ["-public-headers", str(headers.include / "vp_abi")]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    a_line_for_each_type = re.sub(r"\n {29,}", " ", to.read_text())
    to.write_text(re.sub(r"\n +", "\n", a_line_for_each_type))


def compare(old: Path, new: Path) -> list[str]:
    """Whether the library of the dump `new` still serves binaries that were linked with `old`."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        command = ["abi-compliance-checker", "-l", "vp", "-binary", "-xml"]
        command += ["-old", str(old), "-new", str(new), "-report-path", str(report)]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if done.returncode == 0:
            return []
        details = report.read_text() if report.exists() else done.stdout + done.stderr
        return [f"abi-compliance-checker rejects the library:\n{details}"]
