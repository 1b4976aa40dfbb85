# SPDX-License-Identifier: Apache-2.0
# Pixel 8. For another Pixel, change the first makefile and the device.

# With its own kernel. Make this bpf once that has the series.
SDCARDFS_EXT_EXPECTED_ACCEL := passthrough

$(call inherit-product, device/google/shusky/aosp_shiba.mk)
$(call inherit-product, device/generic/sdcardfs-ext/platform/sdcardfs_ext.mk)

PRODUCT_NAME := sdcardfs_ext_shiba
PRODUCT_DEVICE := shiba
PRODUCT_MODEL := Pixel 8 with sdcardfs-ext
