# SPDX-License-Identifier: Apache-2.0
# Imported targets for the libraries that AOSP provides on a device.

find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(GTest CONFIG REQUIRED)

function(import_library name file include_dirs)
    add_library(${name} UNKNOWN IMPORTED)
    set_target_properties(${name} PROPERTIES
        IMPORTED_LOCATION "${file}"
        INTERFACE_INCLUDE_DIRECTORIES "${include_dirs}"
        INTERFACE_LINK_LIBRARIES "${ARGN}")
endfunction()

set(system_headers "${CMAKE_SYSROOT}/usr/include")
set(system_libs "${CMAKE_SYSROOT}/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}")
set(android_headers "${system_headers}/android")
set(android_libs "${system_libs}/android")
set(CMAKE_BUILD_RPATH "/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/android")

import_library(android::log "${android_libs}/liblog.so" "${android_headers}")
import_library(android::base "${android_libs}/libbase.so" "${android_headers}" android::log fmt)
import_library(android::cutils "${android_libs}/libcutils.so" "${android_headers}" android::log)
import_library(android::ziparchive "${android_libs}/libziparchive.so" "${android_headers}"
    android::base ZLIB::ZLIB)
import_library(cap::cap "${system_libs}/libcap.so" "")
import_library(jsoncpp::jsoncpp "${system_libs}/libjsoncpp.so" "${system_headers}/jsoncpp")
import_library(sqlite::sqlite "${system_libs}/libsqlite3.so" "")
import_library(fuse3::fuse3 "${LIBFUSE_PREFIX}/lib/libfuse3.a" "${LIBFUSE_PREFIX}/include/fuse3"
    Threads::Threads ${CMAKE_DL_LIBS})
import_library(bpf::libbpf "${LIBBPF_PREFIX}/lib/libbpf.a"
    "${LIBBPF_PREFIX}/include;${UAPI_INCLUDE_DIR}" elf ZLIB::ZLIB)

# UAPI_INCLUDE_DIR has the guest kernel's <linux/fuse.h> and <linux/bpf.h>; Debian's are older.
add_library(extfuse_uapi INTERFACE)
target_include_directories(extfuse_uapi INTERFACE "${PROJECT_SOURCE_DIR}/kernel/include/uapi")
target_include_directories(extfuse_uapi SYSTEM INTERFACE "${UAPI_INCLUDE_DIR}")
