# SPDX-License-Identifier: Apache-2.0
# Inherit this from a product. docs/integration.md describes the variables, which the product sets.

SDCARDFS_EXT_PATH := $(patsubst %/platform,%,$(LOCAL_PATH))

SDCARDFS_EXT_GRANTS ?= $(LOCAL_PATH)/etc/grants
SDCARDFS_EXT_COVERS ?= $(LOCAL_PATH)/etc/covers
SDCARDFS_EXT_COVERS_REMOVABLE ?= $(LOCAL_PATH)/etc/covers_removable

SDCARDFS_EXT_EXPECTED_ACCEL ?= bpf

# For build/tasks/sdcardfs_ext.mk.
SDCARDFS_EXT_CHECKED := $(SDCARDFS_EXT_GRANTS) $(SDCARDFS_EXT_COVERS) $(SDCARDFS_EXT_COVERS_REMOVABLE)

ifneq ($(filter-out off none passthrough bpf,$(SDCARDFS_EXT_ACCEL)),)
$(error SDCARDFS_EXT_ACCEL must be off, none, passthrough or bpf)
endif
ifneq ($(filter-out none passthrough bpf,$(SDCARDFS_EXT_EXPECTED_ACCEL)),)
$(error SDCARDFS_EXT_EXPECTED_ACCEL must be none, passthrough or bpf)
endif

PRODUCT_SYSTEM_EXT_PROPERTIES += \
    ro.sdcardfs_ext.expected_accel=$(SDCARDFS_EXT_EXPECTED_ACCEL) \
    $(addprefix ro.sdcardfs_ext.accel=,$(SDCARDFS_EXT_ACCEL))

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
# From Android 17 the platform labels the kernel's BTF, and a label of ours would hide that one.
ifeq ($(findstring sysfs_btf,$(file <system/sepolicy/private/genfs_contexts)),)
SYSTEM_EXT_PRIVATE_SEPOLICY_DIRS += $(SDCARDFS_EXT_PATH)/sepolicy/btf
endif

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
