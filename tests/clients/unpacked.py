"""Programs that tools/test takes out of Debian packages without installing those."""
import shutil

from broker_process import ROOT


def unpacked(name):
    program = shutil.which(name, path=ROOT / "build/unpacked") or shutil.which(name)
    assert program, f"{name} is missing; tools/test fetches it"
    return program
