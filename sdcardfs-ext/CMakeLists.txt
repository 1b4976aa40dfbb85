# SPDX-License-Identifier: Apache-2.0

add_library(sdcardfs_ext_util STATIC
    util/control_socket.cpp
    util/file_watch.cpp
    util/files.cpp
    util/heap.cpp
    util/mount_info.cpp
    util/names_of.cpp
    util/tasks.cpp
    util/unicode.cpp)
target_include_directories(sdcardfs_ext_util PUBLIC .)
target_link_libraries(sdcardfs_ext_util PUBLIC android::base extfuse_uapi jsoncpp::jsoncpp)

add_library(sdcardfs_ext STATIC
    control/auditor.cpp
    control/control.cpp
    control/control_request.cpp
    control/grant_manager.cpp
    control/reports.cpp
    daemon/covers.cpp
    daemon/daemon.cpp
    daemon/launcher.cpp
    daemon/logging.cpp
    daemon/mount_point.cpp
    daemon/options.cpp
    daemon/platform.cpp
    daemon/privileges.cpp
    daemon/sandbox.cpp
    daemon/supervisor.cpp
    fs/attribute_ops.cpp
    fs/create_ops.cpp
    fs/directory_ops.cpp
    fs/dispatch.cpp
    fs/entries.cpp
    fs/file_locks.cpp
    fs/file_ops.cpp
    fs/file_system.cpp
    fs/handles.cpp
    fs/lock_ops.cpp
    fs/lookup_ops.cpp
    fs/name_changes.cpp
    fs/question_ops.cpp
    fs/recovery.cpp
    fs/remove_ops.cpp
    fs/rename_ops.cpp
    fs/splice.cpp
    lower/account.cpp
    lower/case_index.cpp
    lower/lower_tree.cpp
    lower/quota_assigner.cpp
    lower/shared_obb.cpp
    lower/tagger.cpp
    policy/explanation.cpp
    policy/grants.cpp
    policy/names.cpp
    policy/packages_list.cpp
    policy/policy.cpp
    policy/text_file.cpp
    policy/uid_grants.cpp
    server/connection.cpp
    server/per_uid_queue.cpp
    server/session.cpp
    state/fd_registry.cpp
    state/journal.cpp
    state/node_store.cpp
    state/node_table.cpp
    state/open_files.cpp
    state/shared.cpp
    state/uid_budget.cpp
    tiers/access_checker.cpp
    tiers/audit_log.cpp
    tiers/bpf_tier.cpp
    tiers/node_opener.cpp
    tiers/none_tier.cpp
    tiers/page_caches.cpp
    tiers/passthrough_tier.cpp)
target_compile_definitions(sdcardfs_ext PUBLIC _FILE_OFFSET_BITS=64)
target_link_libraries(sdcardfs_ext PUBLIC
    extfuse fuse3::fuse3 sdcard_policy_headers sdcardfs_ext_util)

add_executable(sdcardfs-ext daemon/main.cpp)
target_link_libraries(sdcardfs-ext PRIVATE sdcardfs_ext)

add_executable(sdcardctl sdcardctl/main.cpp sdcardctl/print.cpp)
target_link_libraries(sdcardctl PRIVATE sdcardfs_ext_util)

add_host_test(sdcardfs_ext_unit_test
    util/util_test.cpp
    daemon/configuration_test.cpp
    daemon/sandbox_test.cpp
    daemon/supervisor_test.cpp
    lower/account_test.cpp
    state/journal_test.cpp
    lower/lower_tree_test.cpp
    state/node_table_test.cpp
    policy/files_test.cpp
    policy/policy_test.cpp)
target_link_libraries(sdcardfs_ext_unit_test PRIVATE sdcardfs_ext)
