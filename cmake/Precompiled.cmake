# SPDX-License-Identifier: Apache-2.0

# Gives each target the one of tools/precompiled.py's headers that fits its options. clang-tidy and
# Soong work without them, and so notice a missing #include.
function(use_precompiled_headers)
    if(NOT PRECOMPILED_DIR)
        return()
    endif()
    # They pass a definition of GTEST_HAS_PTHREAD, which the header has already made.
    set_target_properties(GTest::gtest GTest::gtest_main GTest::gmock
        PROPERTIES INTERFACE_COMPILE_OPTIONS "")
    list_targets(targets)
    foreach(target IN LISTS targets)
        get_target_property(type ${target} TYPE)
        get_target_property(standard ${target} CXX_STANDARD)
        get_target_property(options ${target} COMPILE_OPTIONS)
        if(type MATCHES "^(EXECUTABLE|STATIC_LIBRARY)$" AND standard EQUAL 20)
            set(kind programs)
            if("-O0" IN_LIST options)
                set(kind tests)
            endif()
            target_compile_options(${target} PRIVATE
                "$<$<COMPILE_LANGUAGE:CXX>:SHELL:-include-pch ${PRECOMPILED_DIR}/${kind}.pch>")
        endif()
    endforeach()
endfunction()
