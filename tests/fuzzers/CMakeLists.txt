# SPDX-License-Identifier: Apache-2.0
# Only the sanitized build, which tools/sanitizers.py configures, links these.

set(fuzzers control grants names packages_list)

if(NOT SANITIZE MATCHES "address")
    list(TRANSFORM fuzzers APPEND _fuzzer.cpp)
    add_library(fuzzer_sources OBJECT ${fuzzers})
    target_link_libraries(fuzzer_sources PRIVATE sdcardfs_ext_control)
    return()
endif()

# With coverage, which the daemon does without.
set(parsers
    control/control_request.cpp
    policy/folder_name.cpp
    policy/grants.cpp
    policy/installation.cpp
    policy/names.cpp
    policy/packages_list.cpp
    policy/policy.cpp
    policy/text_file.cpp
    policy/uid_grants.cpp
    util/control_socket.cpp
    util/files.cpp
    util/unicode.cpp)
list(TRANSFORM parsers PREPEND "${PROJECT_SOURCE_DIR}/sdcardfs-ext/")
add_library(fuzzed STATIC ${parsers})
target_include_directories(fuzzed PUBLIC "${PROJECT_SOURCE_DIR}/sdcardfs-ext")
# What -fsanitize=fuzzer-no-link stands for, which would not go with the precompiled headers.
target_compile_options(fuzzed PUBLIC
    -fsanitize-coverage=inline-8bit-counters,indirect-calls,pc-table,trace-cmp)
target_link_libraries(fuzzed PUBLIC android::base jsoncpp::jsoncpp sdcard_policy_headers)

foreach(fuzzer IN LISTS fuzzers)
    add_executable(${fuzzer}_fuzzer ${fuzzer}_fuzzer.cpp)
    target_link_libraries(${fuzzer}_fuzzer PRIVATE fuzzed)
    target_link_options(${fuzzer}_fuzzer PRIVATE -fsanitize=fuzzer)
endforeach()
