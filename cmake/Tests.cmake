# SPDX-License-Identifier: Apache-2.0
# GoogleTest programs, and the lists from which ./dev test runs them.

function(add_gtest place name)
    add_executable(${name} ${ARGN})
    target_link_libraries(${name} PRIVATE GTest::gmock GTest::gtest_main)
    # Optimising the assertion macros doubles the compile time and gains nothing.
    target_compile_options(${name} PRIVATE -O0)
    set_property(GLOBAL APPEND PROPERTY ${place}_tests ${name})
endfunction()

function(add_host_test name)
    add_gtest(host ${name} ${ARGN})
endfunction()

function(add_guest_test name)
    add_gtest(guest ${name} ${ARGN})
endfunction()

function(write_test_lists)
    foreach(place host guest)
        get_property(tests GLOBAL PROPERTY ${place}_tests)
        list(JOIN tests "\n" lines)
        file(WRITE "${PROJECT_BINARY_DIR}/${place}_tests.txt" "${lines}")
    endforeach()
endfunction()

function(list_targets result)
    set(all "")
    set(directories "${PROJECT_SOURCE_DIR}")
    while(directories)
        list(POP_FRONT directories directory)
        get_directory_property(children DIRECTORY "${directory}" SUBDIRECTORIES)
        get_directory_property(targets DIRECTORY "${directory}" BUILDSYSTEM_TARGETS)
        list(APPEND directories ${children})
        list(APPEND all ${targets})
    endwhile()
    set(${result} ${all} PARENT_SCOPE)
endfunction()

# Target "programs": every executable and BPF object, without the tests and the examples.
function(add_programs_target)
    get_property(host_tests GLOBAL PROPERTY host_tests)
    get_property(guest_tests GLOBAL PROPERTY guest_tests)
    get_property(ksfs_tests GLOBAL PROPERTY ksfs_tests)
    get_property(programs GLOBAL PROPERTY BPF_OBJECTS)
    list_targets(targets)
    foreach(target IN LISTS targets)
        get_target_property(type ${target} TYPE)
        if(type STREQUAL "EXECUTABLE" AND NOT target IN_LIST host_tests
                AND NOT target IN_LIST guest_tests AND NOT target IN_LIST ksfs_tests)
            list(APPEND programs ${target})
        endif()
    endforeach()
    get_property(examples GLOBAL PROPERTY examples)
    list(REMOVE_ITEM programs ${examples})
    add_custom_target(programs DEPENDS ${programs})
endfunction()

# Target "guest-tests": those programs and the BPF objects, without the programs under test.
function(add_guest_tests_target)
    get_property(tests GLOBAL PROPERTY guest_tests)
    get_property(objects GLOBAL PROPERTY BPF_OBJECTS)
    add_custom_target(guest-tests DEPENDS ${tests} ${objects})
endfunction()
