# SPDX-License-Identifier: Apache-2.0
# Cuttlefish. launch_cvd takes the patched kernel as an argument.

$(call inherit-product, device/google/cuttlefish/vsoc_x86_64/phone/aosp_cf.mk)
$(call inherit-product, device/generic/sdcardfs-ext/platform/sdcardfs_ext.mk)

PRODUCT_NAME := sdcardfs_ext_cf_x86_64_phone
PRODUCT_DEVICE := vsoc_x86_64
PRODUCT_MODEL := Cuttlefish with sdcardfs-ext
