# SPDX-License-Identifier: Apache-2.0
# One library for each folder, from the bottom up. tools/layers.py checks the includes.

function(add_layer folder)
    list(TRANSFORM ARGN PREPEND ${folder}/)
    add_library(sdcardfs_ext_${folder} STATIC ${ARGN})
endfunction()

add_layer(util
    accel_switch.cpp
    control_socket.cpp
    file_watch.cpp
    files.cpp
    groups.cpp
    heap.cpp
    mount_info.cpp
    names_of.cpp
    tasks.cpp
    unicode.cpp)
target_include_directories(sdcardfs_ext_util PUBLIC .)
target_compile_definitions(sdcardfs_ext_util PUBLIC _FILE_OFFSET_BITS=64)
target_link_libraries(sdcardfs_ext_util PUBLIC android::base extfuse_uapi jsoncpp::jsoncpp)

add_layer(policy
    explanation.cpp
    folder_name.cpp
    grants.cpp
    installation.cpp
    names.cpp
    packages_list.cpp
    policy.cpp
    text_file.cpp
    uid_grants.cpp)
target_link_libraries(sdcardfs_ext_policy PUBLIC sdcardfs_ext_util sdcard_policy_headers)

add_layer(lower
    account.cpp
    case_index.cpp
    covered_folders.cpp
    detour_log.cpp
    lower_tree.cpp
    quota_assigner.cpp
    shared_obb.cpp
    tagger.cpp
    whereabouts.cpp)
target_link_libraries(sdcardfs_ext_lower PUBLIC sdcardfs_ext_policy)

add_layer(state
    fd_registry.cpp
    journal.cpp
    node_store.cpp
    node_table.cpp
    open_files.cpp
    shared.cpp
    uid_budget.cpp)
target_link_libraries(sdcardfs_ext_state PUBLIC sdcardfs_ext_policy)

add_layer(tiers
    access_checker.cpp
    audit_log.cpp
    bpf_tier.cpp
    cache_index.cpp
    cache_keeper.cpp
    clean_pages.cpp
    event_queue.cpp
    held_directories.cpp
    node_opener.cpp
    none_tier.cpp
    open_file_watch.cpp
    page_caches.cpp
    passthrough_tier.cpp
    watched_cache.cpp)
target_link_libraries(sdcardfs_ext_tiers PUBLIC
    sdcardfs_ext_lower sdcardfs_ext_state extfuse fuse3::fuse3)

add_layer(fs
    attribute_ops.cpp
    create_ops.cpp
    directory_ops.cpp
    dispatch.cpp
    entries.cpp
    file_locks.cpp
    file_ops.cpp
    file_system.cpp
    handles.cpp
    lock_ops.cpp
    lookup_ops.cpp
    lost_nodes.cpp
    name_changes.cpp
    question_ops.cpp
    recovery.cpp
    remove_ops.cpp
    rename_ops.cpp
    splice.cpp)
target_link_libraries(sdcardfs_ext_fs PUBLIC sdcardfs_ext_tiers)

add_layer(server
    connection.cpp
    per_uid_queue.cpp
    session.cpp)
target_link_libraries(sdcardfs_ext_server PUBLIC sdcardfs_ext_fs)

add_layer(control
    auditor.cpp
    control.cpp
    control_request.cpp
    doctor.cpp
    grant_manager.cpp
    refusal_log.cpp
    reports.cpp)
target_link_libraries(sdcardfs_ext_control PUBLIC sdcardfs_ext_server)

add_layer(daemon
    cover_list.cpp
    cover_service.cpp
    covers.cpp
    daemon.cpp
    folder_watch.cpp
    launcher.cpp
    logging.cpp
    mount_point.cpp
    options.cpp
    platform.cpp
    privileges.cpp
    prober.cpp
    prober_process.cpp
    sandbox.cpp
    stock_verdicts.cpp
    supervisor.cpp
    watchdog.cpp)
target_link_libraries(sdcardfs_ext_daemon PUBLIC sdcardfs_ext_control)

add_executable(sdcardfs-ext daemon/main.cpp)
target_link_libraries(sdcardfs-ext PRIVATE sdcardfs_ext_daemon)

add_executable(sdcardctl
    sdcardctl/client.cpp sdcardctl/main.cpp sdcardctl/print.cpp sdcardctl/survey.cpp)
target_link_libraries(sdcardctl PRIVATE sdcardfs_ext_util)

add_executable(sdcardfs-ext-check check/main.cpp)
target_link_libraries(sdcardfs-ext-check PRIVATE sdcardfs_ext_daemon)

add_host_test(sdcardfs_ext_unit_test
    control/auditor_test.cpp
    control/grant_manager_test.cpp
    control/refusal_log_test.cpp
    daemon/configuration_test.cpp
    daemon/sandbox_test.cpp
    daemon/supervisor_test.cpp
    lower/account_test.cpp
    lower/lower_tree_test.cpp
    policy/files_test.cpp
    policy/policy_test.cpp
    state/journal_test.cpp
    state/node_table_test.cpp
    util/util_test.cpp)
target_link_libraries(sdcardfs_ext_unit_test PRIVATE sdcardfs_ext_daemon)
