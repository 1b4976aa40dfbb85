# SPDX-License-Identifier: Apache-2.0
# Inherit this from a product whose kernel has kSFS. ksfs/drivers/README.md has the steps.

SDCARDFS_EXT_KSFS ?= exfat ntfs

ifneq ($(filter-out exfat ntfs,$(SDCARDFS_EXT_KSFS)),)
$(error SDCARDFS_EXT_KSFS may list exfat and ntfs)
endif

ksfs_comma := ,
PRODUCT_SYSTEM_EXT_PROPERTIES += \
    ro.sdcardfs_ext.ksfs=$(subst $() ,$(ksfs_comma),$(strip $(SDCARDFS_EXT_KSFS)))

PRODUCT_PACKAGES += sdcardfs_ext_ksfs_notice

SYSTEM_EXT_PRIVATE_SEPOLICY_DIRS += $(LOCAL_PATH)/sepolicy
