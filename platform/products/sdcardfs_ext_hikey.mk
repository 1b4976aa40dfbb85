# SPDX-License-Identifier: Apache-2.0
# HiKey620. Set TARGET_PREBUILT_KERNEL and TARGET_PREBUILT_DTB: its default kernel is 4.19.

$(call inherit-product, device/linaro/hikey/hikey.mk)
$(call inherit-product, device/generic/sdcardfs-ext/platform/sdcardfs_ext.mk)

PRODUCT_NAME := sdcardfs_ext_hikey
PRODUCT_DEVICE := hikey
PRODUCT_MODEL := HiKey620 with sdcardfs-ext
