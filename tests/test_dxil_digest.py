"""The digest against Microsoft's, and how --validate finds a validator."""

import base64
import struct

import dxc
import pytest

from mir.errors import UsageError
from targets.dxil.digest import sign
from targets.dxil.validate import LIBRARY_VARIABLE, validate

# An empty compute shader, whose last part is an empty PRIV.
EMPTY = base64.b64decode("""
RFhCQwAAAAAAAAAAAAAAAAAAAAABAAAAaAQAAAcAAAA8AAAATAAAAFwAAABsAAAAwAAAANwAAABgBAAAU0ZJMAgAAAAAAAAA
AAAAAElTRzEIAAAAAAAAAAgAAABPU0cxCAAAAAAAAAAIAAAAUFNWMEwAAAA0AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAD/////
BQAAAAAAAAAAAAAAAQAAAAEAAAABAAAAAQAAAAAAAAAIAAAAAG1haW4AAAAAAAAASEFTSBQAAAAAAAAAZNtMwUG/h+woO+58
ezrNAERYSUx8AwAAYAAFAN8AAABEWElMAAEAABAAAABkAwAAQkPA3iEMAADWAAAAC4IgAAIAAAATAAAAB4EjkUHIBEkGEDI5
kgGEDCUFCBkeBItigAxFAkKSC0JkEDIUOAgYSwoyMohIkBQgQ0aIpQAZMkLkSA6QkSHEUEFRgYzhg+WKBBlGBokgAAALAAAA
MiLICCBkhQSTIaSEBJMh44ShkBQSTIaMC4RkTBAUIwAlAGUgYI4ADAAAAAATFHLAh3RghzZoh3loA3LAhw2vUA5t0A56UA5t
AA96MAdyoAdzIAdtkA5xoAdzIAdtkA54oAdzIAdtkA5xYAd6MAdy0AbpMAdyoAdzIAdtkA52QAd6YAd00AbmEAd2oAdzIAdt
YA5zIAd6MAdy0AbmYAd0oAd2QAdt4A54oAdxYAd6MAdyoAd2QAdDngAAAAAAAAAAAAAAskAAAAAHAAAAMh6YDBkRTJCMCSZH
xgRDYgmMABREMRQCAAAAAHkYAAAsAAAAGgNMkEYCE8QxIMMbQ4GTS7MLoytLAYlxwXGBcaGpybkBQTEjuymroREbI0vZEAQT
BCKYIBDCBmEgJgjEsEEYDApjcxMEgtgwIAkxQRAAEm1haW4TBKLYMAzDsEFonA3FwgDAU4WNza7NJY2szI1uShBUIcNzsSuT
m0t7c5sSEE3I8FzswtjsyuSmBEYdMjyXObQwsjK5pjeyMrYpQVKHDM+lzI1OLg/qLc2Nbm5K8AB5GAAATAAAADMIgBzE4Rxm
FAE9iEM4hMOMQoAHeXgHc5hxDOYAD+0QDvSADjMMQh7CwR3OoRxmMAU9iEM4hIMbzAM9yEM9jAM9zHiMdHAHewgHeUiHcHAH
enADdniHcCCHGcwRDuyQDuEwD24wD+PwDvBQDjMQxB3eIRzYIR3CYR5mMIk7vIM70EM5tAM8vIM8hAM7zPAUdmAHe2gHN2iH
cmgHN4CHcJCHcGAHdigHdvgFdniHd4CHXwiHcRiHcpiHeZiBLO7wDu7gDvXADuwwA2LIoRzkoRzMoRzkoRzcYRzKIRzEgR3K
YQbWkEM5yEM5mEM5yEM5uMM4lEM4iAM7lMMvvIM8/II71AM7sMOMyCEHfHADchCHc3ADewgHeWCHcMiHd6gHepiBPOSAD25A
D+XQDvAAAABxIAAAAgAAAAZAMADSAAAAYSAAAAEAAAATBAECAAAAAFBSSVYAAAAA
""")

# What dxil.dll 1.8.2502.11 wrote into that container with so many bytes in PRIV. The middle
# number is the size of the digest's last block: from 56 on, the padding takes another.
VECTORS = [
    (32, 52, "43dc7db0564fc7abe4f3debf5a468213"),
    (34, 54, "4bec43640006580ec0ac4f45987ac0fb"),
    (35, 55, "19d3bbeeeda06fd5036ea0a9f36a656a"),
    (36, 56, "837948c7b38c80ed718c87cc0700928d"),
    (37, 57, "92f54fcf2ebf5cbf8a481c4cb02ad602"),
    (40, 60, "d835faa25538bc53b27935fe7864d42a"),
    (43, 63, "ccef68641ee172fcee1d8334eb6fad84"),
    (44, 0, "3bf9c98712cd39f924f88383e6e15e00"),
    (45, 1, "6a709088ead07fb7871f55f348767902"),
    (100000, 52, "6efcdf7edb69386c9b59463bef6d5982"),
]


def with_private_bytes(count):
    container = bytearray(EMPTY[:-4] + struct.pack("<I", count))
    container += bytes(at % 251 for at in range(count))
    struct.pack_into("<I", container, 24, len(container))
    return bytes(container)


@pytest.mark.parametrize(("count", "left_over", "digest"), VECTORS)
def test_the_digest_is_microsofts(tier, count, left_over, digest):
    container = with_private_bytes(count)
    assert (len(container) - 20) % 64 == left_over
    assert sign(container) == container[:4] + bytes.fromhex(digest) + container[20:]


def test_a_valid_container_needs_its_digest():
    assert validate(sign(EMPTY)) is None
    assert "digest" in validate(EMPTY)


def test_the_validator_complains():
    source = "RWBuffer<uint> b; [numthreads(1, 1, 1)] void main() { b[0] = 1; }"
    container = dxc.compile_hlsl(source).replace(b"PSV0", b"PRIV")
    assert "Pipeline State Validation" in validate(sign(container))
    assert validate(b"DXBC")


def test_dxv_is_found_on_the_path(monkeypatch, tmp_path):
    (tmp_path / "dxv").write_text('#!/bin/sh\ntest -s "$1" && echo rejected >&2\nexit 1\n')
    (tmp_path / "dxv").chmod(0o755)
    monkeypatch.delenv(LIBRARY_VARIABLE)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert validate(sign(EMPTY)) == "rejected"


def test_a_missing_validator_is_explained(monkeypatch, tmp_path):
    monkeypatch.setenv(LIBRARY_VARIABLE, str(tmp_path / "absent.so"))
    with pytest.raises(UsageError, match=r"cannot use .*absent.so"):
        validate(EMPTY)
    monkeypatch.delenv(LIBRARY_VARIABLE)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("ctypes.util.find_library", lambda name: None)
    with pytest.raises(UsageError, match="Put dxv on PATH"):
        validate(EMPTY)
