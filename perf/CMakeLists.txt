# SPDX-License-Identifier: Apache-2.0

add_library(obb_launch STATIC
    obb-launch/app.cpp
    obb-launch/asset_reader.cpp
    obb-launch/busy_time.cpp
    obb-launch/file.cpp
    obb-launch/generate.cpp
    obb-launch/launch.cpp
    obb-launch/loose.cpp
    obb-launch/obb.cpp
    obb-launch/options.cpp
    obb-launch/renamer.cpp
    obb-launch/unpack.cpp
    obb-launch/zip_diagnosis.cpp)
target_link_libraries(obb_launch PUBLIC android::base android::ziparchive ZLIB::ZLIB)

add_executable(obb-launch obb-launch/main.cpp)
target_link_libraries(obb-launch PRIVATE obb_launch jsoncpp::jsoncpp)

add_executable(fs-workload
    fs-workload/main.cpp
    fs-workload/replay.cpp
    fs-workload/saves.cpp
    fs-workload/watch.cpp
    fs-workload/worker.cpp
    fs-workload/workloads.cpp)
target_include_directories(fs-workload PRIVATE .)
target_link_libraries(fs-workload
    PRIVATE obb_launch jsoncpp::jsoncpp sqlite::sqlite Threads::Threads)

add_host_test(obb_launch_test obb-launch/obb_launch_test.cpp)
target_link_libraries(obb_launch_test PRIVATE obb_launch)

add_executable(mediaprovider-model
    mediaprovider-model/cache_trimmer.cpp
    mediaprovider-model/directory_ops.cpp
    mediaprovider-model/file_ops.cpp
    mediaprovider-model/main.cpp
    mediaprovider-model/media_store.cpp
    mediaprovider-model/name_ops.cpp
    mediaprovider-model/nodes.cpp
    mediaprovider-model/volume.cpp)
target_compile_definitions(mediaprovider-model PRIVATE _FILE_OFFSET_BITS=64)
target_link_libraries(mediaprovider-model PRIVATE extfuse fuse3::fuse3)
