# SPDX-License-Identifier: Apache-2.0

add_library(vold_sdcardfs_ext STATIC vold/SdcardfsExt.cpp)
set_target_properties(vold_sdcardfs_ext PROPERTIES CXX_STANDARD 17)
target_link_libraries(vold_sdcardfs_ext PUBLIC android::base)

add_guest_test(vold_sdcardfs_ext_test vold/SdcardfsExt_test.cpp)
target_link_libraries(vold_sdcardfs_ext_test PRIVATE vold_sdcardfs_ext)
target_compile_definitions(vold_sdcardfs_ext_test PRIVATE
    SHIPPED_ETC_DIR="${CMAKE_CURRENT_SOURCE_DIR}/etc")

# ksfs/tests runs it, in a guest that has kSFS.
add_gtest(ksfs vold_ksfs_test vold/Ksfs_test.cpp)
set_target_properties(vold_ksfs_test PROPERTIES CXX_STANDARD 17)
target_link_libraries(vold_ksfs_test PRIVATE android::base)

set(shipped etc/grants etc/covers etc/covers_removable)
add_custom_command(OUTPUT shipped_files_checked
    COMMAND sdcardfs-ext-check ${shipped}
    COMMAND touch ${CMAKE_CURRENT_BINARY_DIR}/shipped_files_checked
    DEPENDS sdcardfs-ext-check ${shipped}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
if(NOT CMAKE_CROSSCOMPILING)
    add_custom_target(check_shipped_files ALL DEPENDS shipped_files_checked)
endif()
