# SPDX-License-Identifier: Apache-2.0

PRODUCT_MAKEFILES := \
    $(LOCAL_DIR)/sdcardfs_ext_cf_x86_64_phone.mk \
    $(LOCAL_DIR)/sdcardfs_ext_hikey.mk \
    $(LOCAL_DIR)/sdcardfs_ext_shiba.mk
