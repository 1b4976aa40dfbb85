# SPDX-License-Identifier: Apache-2.0

add_library(vold_sdcardfs_ext STATIC vold/SdcardfsExt.cpp)
set_target_properties(vold_sdcardfs_ext PROPERTIES CXX_STANDARD 17)
target_link_libraries(vold_sdcardfs_ext PUBLIC android::base)

add_guest_test(vold_sdcardfs_ext_test vold/SdcardfsExt_test.cpp)
target_link_libraries(vold_sdcardfs_ext_test PRIVATE vold_sdcardfs_ext)
target_compile_definitions(vold_sdcardfs_ext_test PRIVATE
    SHIPPED_ETC_DIR="${CMAKE_CURRENT_SOURCE_DIR}/etc")
