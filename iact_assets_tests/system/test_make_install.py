"""Which build of PyTorch `make install` picks, with toy packages in local indexes."""

import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import requires
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

CHECKOUT = Path(__file__).parents[2]


def publish(index, name, version, needs=()):
    stem, folder = f"{name.replace('-', '_')}-{version}", index / name
    folder.mkdir(parents=True, exist_ok=True)
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{stem}.dist-info/METADATA", "\n".join(metadata + [f"Requires-Dist: {n}" for n in needs]))
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")
    (folder / "index.html").write_text("".join(f'<a href="{path.name}"></a>' for path in folder.glob("*.whl")))


@pytest.mark.system
def test_only_a_machine_without_a_card_gets_the_cpu_build_and_cuda_packages_are_pinned(tmp_path):
    usual, cpu = tmp_path / "usual", tmp_path / "cpu"
    publish(usual, "torch", "2.0", ["nvidia-cublas"])
    publish(usual, "nvidia-cublas", "1.0")
    publish(usual, "nvidia-cublas", "1.1")
    publish(cpu, "torch", "2.0+cpu")
    (tmp_path / "requirements.lock").write_text("nvidia-cublas==1.0\ntorch==2.0\n")
    shutil.copy(CHECKOUT / ".python-version", tmp_path)
    environment = {"PATH": os.environ["PATH"], "PYTHON": sys.executable, "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    environment |= {"PIP_CONFIG_FILE": os.devnull, "PIP_INDEX_URL": usual.as_uri(), "PIP_NO_CACHE_DIR": "1"}

    def install(device, index):
        variables = environment | {"DEVICE": device, "TORCH_CPU_INDEX": index}
        command = [CHECKOUT / "deploy/install-locked", "venv"]
        said = subprocess.run(command, cwd=tmp_path, env=variables, check=True, capture_output=True, text=True).stderr
        found = [path for path in tmp_path.glob("venv/lib/*/site-packages/*.dist-info") if path.name[:4] != "pip-"]
        for path in found:
            shutil.rmtree(path)
        return sorted(path.stem for path in found), "could not be fetched" in said

    ordinary = ["nvidia_cublas-1.0", "torch-2.0"]
    assert install("cpu", cpu.as_uri()) == (["torch-2.0+cpu"], False)
    assert install("cuda", cpu.as_uri()) == (ordinary, False)
    assert install("cpu", "") == (ordinary, False)
    assert install("cpu", (tmp_path / "absent").as_uri()) == (ordinary, True)


def test_the_lock_pins_everything_that_the_project_needs():
    lines = (CHECKOUT / "requirements.lock").read_text().splitlines()
    pinned = dict(line.split("==") for line in lines if not line.startswith("#"))
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    direct = [
        *project["dependencies"],
        *(text for group in project["optional-dependencies"].values() for text in group),
    ]
    waiting, seen = list(map(Requirement, direct)), set()
    while waiting:
        wanted = waiting.pop()
        name = canonicalize_name(wanted.name)
        assert name in pinned and wanted.specifier.contains(pinned[name]), f"requirements.lock does not meet {wanted}"
        for extra in {"", *wanted.extras} - {extra for known, extra in seen if known == name}:
            seen.add((name, extra))
            needs = map(Requirement, requires(name) or ())
            waiting += [need for need in needs if not need.marker or need.marker.evaluate({"extra": extra})]
    assert len(seen) > 100
