# SPDX-License-Identifier: Apache-2.0

add_bpf_object(extfuseTest bpf/extfuseTest.c)
add_bpf_object(extfuseTestRejected bpf/extfuseTestRejected.c)

add_guest_test(vts_extfuse_kernel_test
    audit_test.cpp
    backing_test.cpp
    bind_test.cpp
    fixture.cpp
    gate_test.cpp
    ioctl_stress_test.cpp
    keep_test.cpp
    lifetime_test.cpp
    load_test.cpp
    lock_test.cpp
    notify_test.cpp
    offer_test.cpp
    programs.cpp
    request_test.cpp
    serve_test.cpp
    server.cpp
    shown_test.cpp
    union_test.cpp)
target_link_libraries(vts_extfuse_kernel_test PRIVATE bpf::libbpf extfuse sdcard_policy_headers)
add_dependencies(vts_extfuse_kernel_test extfuseTest.bpf extfuseTestRejected.bpf sdcardfsExt.bpf)
