# SPDX-License-Identifier: Apache-2.0

# Builds the program NAME and its BPF object from FOLDER, whose C++ files are the other arguments.
function(add_example name folder)
    list(TRANSFORM ARGN PREPEND ${folder}/)
    add_bpf_object(${name} ${folder}/bpf/${folder}.c)
    add_executable(${name} ${ARGN})
    target_link_libraries(${name} PRIVATE extfuse_mirror)
    add_dependencies(${name} ${name}.bpf)
    set_property(GLOBAL APPEND PROPERTY examples ${name} ${name}.bpf)
endfunction()

add_example(stackfs stackfs main.cpp)
add_example(extfuse-bindfs bindfs main.cpp permissions.cpp)
add_example(extfuse-mergerfs mergerfs main.cpp merger_fs.cpp)
add_example(extfuse-loggedfs loggedfs log.cpp main.cpp)

add_custom_target(examples DEPENDS stackfs extfuse-bindfs extfuse-mergerfs extfuse-loggedfs)
