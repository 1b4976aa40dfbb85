# SPDX-License-Identifier: Apache-2.0

add_library(sdcardfs_ext_common STATIC
    common/control_socket.cpp
    common/files.cpp
    common/heap.cpp
    common/mount_info.cpp
    common/names_of.cpp
    common/shared.cpp
    common/tasks.cpp
    common/unicode.cpp)
target_include_directories(sdcardfs_ext_common PUBLIC .)
target_link_libraries(sdcardfs_ext_common PUBLIC android::base extfuse_uapi jsoncpp::jsoncpp)

add_library(sdcardfs_ext STATIC
    daemon/auditor.cpp
    daemon/connection.cpp
    daemon/control.cpp
    daemon/control_request.cpp
    daemon/covers.cpp
    daemon/daemon.cpp
    daemon/file_watch.cpp
    daemon/fuse_mount.cpp
    daemon/lanes.cpp
    daemon/launcher.cpp
    daemon/logging.cpp
    daemon/mount_point.cpp
    daemon/options.cpp
    daemon/platform.cpp
    daemon/privileges.cpp
    daemon/reports.cpp
    daemon/rights.cpp
    daemon/sandbox.cpp
    daemon/session.cpp
    daemon/supervisor.cpp
    fs/account.cpp
    fs/accountant.cpp
    fs/attributes.cpp
    fs/audit_log.cpp
    fs/case_index.cpp
    fs/file_system.cpp
    fs/files.cpp
    fs/guard.cpp
    fs/journal.cpp
    fs/ledger.cpp
    fs/listing.cpp
    fs/locator.cpp
    fs/locking.cpp
    fs/locks.cpp
    fs/lower_tree.cpp
    fs/names.cpp
    fs/node_store.cpp
    fs/node_table.cpp
    fs/open_files.cpp
    fs/operations.cpp
    fs/page_caches.cpp
    fs/passthrough.cpp
    fs/recovery.cpp
    fs/rename.cpp
    fs/shares.cpp
    fs/splice.cpp
    fs/tagger.cpp
    fs/volume.cpp
    policy/explanation.cpp
    policy/grants.cpp
    policy/names.cpp
    policy/packages_list.cpp
    policy/policy.cpp
    policy/text_file.cpp
    policy/uid_grants.cpp)
target_compile_definitions(sdcardfs_ext PUBLIC _FILE_OFFSET_BITS=64)
target_link_libraries(sdcardfs_ext PUBLIC
    extfuse fuse3::fuse3 sdcard_policy_headers sdcardfs_ext_common)

add_executable(sdcardfs-ext daemon/main.cpp)
target_link_libraries(sdcardfs-ext PRIVATE sdcardfs_ext)

add_executable(sdcardctl sdcardctl/main.cpp sdcardctl/print.cpp)
target_link_libraries(sdcardctl PRIVATE sdcardfs_ext_common)

add_host_test(sdcardfs_ext_unit_test
    common/common_test.cpp
    daemon/configuration_test.cpp
    daemon/sandbox_test.cpp
    daemon/supervisor_test.cpp
    fs/account_test.cpp
    fs/journal_test.cpp
    fs/lower_tree_test.cpp
    fs/node_table_test.cpp
    policy/files_test.cpp
    policy/policy_test.cpp)
target_link_libraries(sdcardfs_ext_unit_test PRIVATE sdcardfs_ext)
