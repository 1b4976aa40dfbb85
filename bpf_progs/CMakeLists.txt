# SPDX-License-Identifier: Apache-2.0

add_bpf_object(sdcardfsExt sdcardfsExt.c)

add_library(sdcard_policy_headers INTERFACE)
target_include_directories(sdcard_policy_headers INTERFACE include)
target_link_libraries(sdcard_policy_headers INTERFACE extfuse_uapi)
