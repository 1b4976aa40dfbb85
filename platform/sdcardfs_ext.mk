# SPDX-License-Identifier: Apache-2.0
# Inherit this from a product. docs/integration.md describes the variables, which the product sets.

SDCARDFS_EXT_PATH := $(patsubst %/platform,%,$(LOCAL_PATH))

SDCARDFS_EXT_GRANTS ?= $(LOCAL_PATH)/etc/grants
SDCARDFS_EXT_COVERS ?= $(LOCAL_PATH)/etc/covers
SDCARDFS_EXT_COVERS_REMOVABLE ?= $(LOCAL_PATH)/etc/covers_removable

# All on system_ext: products that share the generic system image may add no file to it.
PRODUCT_PACKAGES += \
    sdcardctl \
    sdcardfs-ext \
    sdcardfs_ext_bpf_object

PRODUCT_PACKAGES_DEBUG += fs-workload mediaprovider-model obb-launch

PRODUCT_COPY_FILES += \
    $(SDCARDFS_EXT_GRANTS):$(TARGET_COPY_OUT_SYSTEM_EXT)/etc/sdcardfs_ext/grants \
    $(SDCARDFS_EXT_COVERS):$(TARGET_COPY_OUT_SYSTEM_EXT)/etc/sdcardfs_ext/covers \
    $(SDCARDFS_EXT_COVERS_REMOVABLE):$(TARGET_COPY_OUT_SYSTEM_EXT)/etc/sdcardfs_ext/covers_removable

SYSTEM_EXT_PRIVATE_SEPOLICY_DIRS += $(SDCARDFS_EXT_PATH)/sepolicy/private

# patch_tree.py puts that file only into a bpfloader that can load the programs.
SDCARDFS_EXT_OWN_LOADER ?= $(if $(wildcard system/bpf/loader/sdcardfs_ext.rs),false,true)

ifeq ($(SDCARDFS_EXT_OWN_LOADER),true)
SDCARDFS_EXT_LIBBPF := true
PRODUCT_PACKAGES += sdcardfs-ext-loader
endif

ifeq ($(SDCARDFS_EXT_LIBBPF),true)
$(call soong_config_set,sdcardfs_ext,libbpf,true)
endif

ifeq ($(SDCARDFS_EXT_AS_SDCARD),true)
$(call soong_config_set,sdcardfs_ext,as_sdcard,true)
endif
