# SPDX-License-Identifier: Apache-2.0

add_library(extfuse STATIC audit.cpp binding.cpp mount.cpp passthrough.cpp)
target_include_directories(extfuse PUBLIC include)
target_link_libraries(extfuse PUBLIC android::base extfuse_uapi)

add_library(extfuse_loader STATIC loader/loader.cpp)
target_include_directories(extfuse_loader PUBLIC loader/include)
target_link_libraries(extfuse_loader PUBLIC android::base bpf::libbpf extfuse_uapi)

add_executable(sdcardfs-ext-loader loader/main.cpp)
target_link_libraries(sdcardfs-ext-loader PRIVATE extfuse_loader)
