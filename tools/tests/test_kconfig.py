# SPDX-License-Identifier: Apache-2.0
import pytest

from tools import kconfig, linux, series, whole_kernel
from tools.process import DevError

CONFIG = 'CONFIG_A=y\nCONFIG_B=m\n# CONFIG_C is not set\n#\n# A menu\nCONFIG_D="text"\n'


def test_config_that_has_every_symbol_passes():
    kconfig.check("# Why\n\nCONFIG_A=y\nCONFIG_B=m\n# CONFIG_ABSENT is not set\n", CONFIG)


@pytest.mark.parametrize(
    ("fragment", "finding"),
    [
        ("CONFIG_MISSPELT=y", "CONFIG_MISSPELT=y became n"),
        ("CONFIG_B=y", "CONFIG_B=y became m"),
        ("CONFIG_C=y", "CONFIG_C=y became n"),
        ("# CONFIG_A is not set", "CONFIG_A=n became y"),
    ],
)
def test_lost_symbol_is_named(fragment, finding):
    with pytest.raises(DevError) as raised:
        kconfig.check(fragment, CONFIG)
    assert raised.value.output == finding


def test_malformed_line_is_refused():
    with pytest.raises(DevError, match="'FUSE_FS=y' is not a line"):
        kconfig.parse("FUSE_FS=y")


@pytest.mark.parametrize("version", linux.VERSIONS)
@pytest.mark.parametrize("kernel", [whole_kernel.phone, whole_kernel.debug, whole_kernel.arm64])
def test_no_fragment_overrides_another(kernel, version):
    fragments = [series.KERNEL_DIR / "configs" / name for name in kernel(version).fragments]
    symbols = [symbol for file in fragments for symbol in kconfig.parse(file.read_text())]
    assert "CONFIG_FUSE_EXTFUSE" in symbols
    assert len(symbols) == len(set(symbols))
