# SPDX-License-Identifier: Apache-2.0

find_program(LLVM_STRIP llvm-strip-19 REQUIRED)

# Builds OUT_DIR/etc/bpf/NAME.bpf, as target NAME.bpf, the way Soong's libbpf_prog does.
# Soong names no -mcpu, so the oldest instruction set is the one that has to verify.
function(add_bpf_object name source)
    cmake_path(ABSOLUTE_PATH source)
    set(unstripped "${CMAKE_CURRENT_BINARY_DIR}/${name}.o")
    set(object "${OUT_DIR}/etc/bpf/${name}.bpf")
    # Keeps <stdint.h> away from glibc. -ffreestanding would also disable builtins, unlike Soong.
    set(no_libc -U__STDC_HOSTED__ -D__STDC_HOSTED__=0 -Wno-builtin-macro-redefined)
    add_custom_command(
        OUTPUT "${unstripped}"
        COMMAND "${CMAKE_C_COMPILER}" --target=bpf -mcpu=v1 ${no_libc}
            -O2 -g -Wall -Wextra -Werror -DENABLE_LIBBPF
            -I "${CMAKE_CURRENT_SOURCE_DIR}"
            -I "${PROJECT_SOURCE_DIR}/bpf_progs/include"
            -I "${PROJECT_SOURCE_DIR}/kernel/include/uapi"
            -I "${PROJECT_SOURCE_DIR}/libextfuse/include"
            -isystem "${LIBBPF_PREFIX}/include"
            -isystem "${UAPI_INCLUDE_DIR}"
            -idirafter "${CMAKE_SYSROOT}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE}"
            -MD -MF "${unstripped}.d" -c "${source}" -o "${unstripped}"
        DEPENDS "${source}"
        DEPFILE "${unstripped}.d"
        COMMENT "Building BPF object ${name}.o"
        VERBATIM)
    add_custom_command(
        OUTPUT "${object}"
        COMMAND "${LLVM_STRIP}" --strip-unneeded --remove-section=.rel.BTF
            --remove-section=.rel.BTF.ext --remove-section=.BTF.ext "${unstripped}" -o "${object}"
        DEPENDS "${unstripped}"
        COMMENT "Stripping ${name}.bpf"
        VERBATIM)
    add_custom_target(${name}.bpf ALL DEPENDS "${object}")
    set_property(GLOBAL APPEND PROPERTY BPF_OBJECTS ${name}.bpf)
endfunction()
