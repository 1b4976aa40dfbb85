# SPDX-License-Identifier: Apache-2.0

add_library(extfuse STATIC audit.cpp binding.cpp mount.cpp passthrough.cpp)
target_include_directories(extfuse PUBLIC include)
target_link_libraries(extfuse PUBLIC android::base extfuse_uapi)

add_library(extfuse_loader STATIC loader/loader.cpp)
target_include_directories(extfuse_loader PUBLIC loader/include)
target_link_libraries(extfuse_loader PUBLIC android::base bpf::libbpf extfuse_uapi)

add_executable(sdcardfs-ext-loader loader/main.cpp)
target_link_libraries(sdcardfs-ext-loader PRIVATE extfuse_loader)

add_library(extfuse_mirror STATIC
    mirror/attr_cache.cpp
    mirror/attributes.cpp
    mirror/caller.cpp
    mirror/directories.cpp
    mirror/files.cpp
    mirror/listing.cpp
    mirror/lower.cpp
    mirror/main.cpp
    mirror/mirror.cpp
    mirror/names.cpp
    mirror/node_table.cpp
    mirror/server.cpp
    mirror/session.cpp
    mirror/stats.cpp)
target_include_directories(extfuse_mirror PUBLIC mirror/include)
target_compile_definitions(extfuse_mirror PUBLIC _FILE_OFFSET_BITS=64)
target_link_libraries(extfuse_mirror
    PUBLIC extfuse extfuse_loader
    PRIVATE fuse3::fuse3 jsoncpp::jsoncpp)

# With the libfuse, libbpf and kernel headers that it was built against. Debian's are too old, and
# these have folders of their own so that they hide none of those from other programs.
configure_file(extfuse.pc.in extfuse.pc @ONLY)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/extfuse.pc" DESTINATION lib/pkgconfig)
install(TARGETS extfuse extfuse_loader extfuse_mirror DESTINATION lib/extfuse-sdk)
install(FILES "${LIBFUSE_PREFIX}/lib/libfuse3.a" "${LIBBPF_PREFIX}/lib/libbpf.a"
    DESTINATION lib/extfuse-sdk)
install(DIRECTORY include/ loader/include/ mirror/include/ ../kernel/include/uapi/
        "${UAPI_INCLUDE_DIR}/" "${LIBBPF_PREFIX}/include/" "${LIBFUSE_PREFIX}/include/fuse3/"
    DESTINATION include/extfuse-sdk)
