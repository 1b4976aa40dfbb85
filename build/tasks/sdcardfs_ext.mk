# SPDX-License-Identifier: Apache-2.0
# Android's build reads device/*/*/build/tasks/*.mk. A mistake in the product's grants or covers
# stops it here, and not the daemon on the device.

ifdef SDCARDFS_EXT_CHECKED
sdcardfs_ext_stamp := $(PRODUCT_OUT)/obj/sdcardfs_ext_checked

$(sdcardfs_ext_stamp): PRIVATE_FILES := $(SDCARDFS_EXT_CHECKED)
$(sdcardfs_ext_stamp): $(HOST_OUT_EXECUTABLES)/sdcardfs-ext-check $(SDCARDFS_EXT_CHECKED)
	$< $(PRIVATE_FILES)
	mkdir -p $(dir $@) && touch $@

droidcore: $(sdcardfs_ext_stamp)
endif
