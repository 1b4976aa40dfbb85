# SPDX-License-Identifier: Apache-2.0
# HiKey620. Its default kernel is 4.19: set LOCAL_KERNEL_HOME to a directory with a newer one.

$(call inherit-product, device/linaro/hikey/hikey.mk)
$(call inherit-product, device/generic/sdcardfs-ext/platform/sdcardfs_ext.mk)

PRODUCT_NAME := sdcardfs_ext_hikey
PRODUCT_DEVICE := hikey
PRODUCT_MODEL := HiKey620 with sdcardfs-ext
