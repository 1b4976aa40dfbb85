# SPDX-License-Identifier: Apache-2.0

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(sdcardfs_ext_vts_support STATIC ${support_sources})
target_include_directories(sdcardfs_ext_vts_support PUBLIC .)
target_compile_definitions(sdcardfs_ext_vts_support PUBLIC _FILE_OFFSET_BITS=64)
target_compile_options(sdcardfs_ext_vts_support PRIVATE -O0)
target_link_libraries(sdcardfs_ext_vts_support
    PUBLIC android::base GTest::gtest Threads::Threads
    PRIVATE jsoncpp::jsoncpp)

file(GLOB test_sources CONFIGURE_DEPENDS daemon/*_test.cpp)
add_guest_test(vts_sdcardfs_ext_test ${test_sources})
target_link_libraries(vts_sdcardfs_ext_test PRIVATE sdcardfs_ext_vts_support)

add_subdirectory(kernel)
