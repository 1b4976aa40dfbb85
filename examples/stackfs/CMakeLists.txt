# SPDX-License-Identifier: Apache-2.0

add_bpf_object(stackfs bpf/stackfs.c)

add_executable(stackfs
    attributes.cpp
    file_system.cpp
    files.cpp
    kernel_cache.cpp
    main.cpp
    names.cpp
    node_table.cpp
    stats.cpp)
target_compile_definitions(stackfs PRIVATE _FILE_OFFSET_BITS=64)
target_link_libraries(stackfs PRIVATE extfuse extfuse_loader fuse3::fuse3 jsoncpp::jsoncpp)
add_dependencies(stackfs stackfs.bpf)

set_property(GLOBAL APPEND PROPERTY examples stackfs stackfs.bpf)
