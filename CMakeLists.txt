# SPDX-License-Identifier: Apache-2.0
# The workstation build, configured by ./dev. Android.bp is the build of record.
cmake_minimum_required(VERSION 3.25)
project(sdcardfs-ext LANGUAGES C CXX)

if(NOT OUT_DIR OR NOT LIBBPF_PREFIX OR NOT LIBFUSE_PREFIX OR NOT UAPI_INCLUDE_DIR)
    message(FATAL_ERROR "Run ./dev build: it builds the libraries that this project needs.")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${OUT_DIR}/bin")
add_compile_options(-O2 -gline-tables-only -gdwarf-4 -Wall -Wextra -Wthread-safety -Werror)
add_link_options(-fuse-ld=lld)
if(SANITIZE)
    add_compile_options(-O1 ${SANITIZE})
    add_link_options(${SANITIZE})
endif()

include(cmake/Dependencies.cmake)
include(cmake/Bpf.cmake)
include(cmake/Tests.cmake)
include(cmake/Precompiled.cmake)

foreach(component libextfuse examples bpf_progs sdcardfs-ext platform vts-tests perf tests/fuzzers)
    add_subdirectory(${component})
endforeach()

use_precompiled_headers()
write_test_lists()
add_programs_target()
add_guest_tests_target()
