// SPDX-License-Identifier: Apache-2.0

#include "programs.h"

#include <unistd.h>

#include <android-base/file.h>
#include <android-base/logging.h>
#include <bpf/bpf.h>
#include <bpf/libbpf.h>

namespace android::extfuse {
namespace {

constexpr size_t kLogSize = size_t{64} * 1024;

// Beside the test on a device, and in out/etc/bpf on a workstation.
std::string FindObject(const std::string& name) {
    const std::string dir = base::GetExecutableDirectory();
    const std::string beside = dir + "/" + name + ".bpf";
    return access(beside.c_str(), F_OK) == 0 ? beside : dir + "/../etc/bpf/" + name + ".bpf";
}

bpf_map* FindMap(const bpf_object* object, const char* name) {
    bpf_map* map = bpf_object__find_map_by_name(object, name);
    CHECK(map != nullptr) << "no map called " << name;
    return map;
}

}  // namespace

Programs::Programs(const std::string& name)
    : object_(bpf_object__open_file(FindObject(name).c_str(), nullptr), bpf_object__close) {
    if (object_ == nullptr) PLOG(FATAL) << "cannot open " << FindObject(name);
}

extfuse_ops& Programs::ops(const char* map) {
    size_t size = 0;
    void* value = bpf_map__initial_value(FindMap(object_.get(), map), &size);
    CHECK_EQ(size, sizeof(extfuse_ops));
    return *static_cast<extfuse_ops*>(value);
}

void Programs::UseOnlyGate(const char* map, const char* program) {
    bpf_program* chosen = bpf_object__find_program_by_name(object_.get(), program);
    CHECK(chosen != nullptr) << "no program called " << program;

    bpf_program* each = nullptr;
    bpf_object__for_each_program(each, object_.get()) {
        bpf_program__set_autoload(each, each == chosen);
    }
    // Until it loads them, libbpf keeps its own handles in the function pointers.
    ops(map).gate = reinterpret_cast<decltype(extfuse_ops::gate)>(chosen);
    log_.assign(kLogSize, '\0');
    bpf_program__set_log_buf(chosen, log_.data(), log_.size());
}

int Programs::Load() {
    return -bpf_object__load(object_.get());
}

base::unique_fd Programs::Register(const char* map) const {
    bpf_link* link = bpf_map__attach_struct_ops(FindMap(object_.get(), map));
    if (link == nullptr) return {};

    base::unique_fd fd(bpf_link__fd(link));
    bpf_link__disconnect(link);
    bpf_link__destroy(link);
    return fd;
}

void* Programs::globals() const {
    size_t size = 0;
    return bpf_map__initial_value(FindMap(object_.get(), ".bss"), &size);
}

size_t Programs::CountEntries(const char* name) const {
    const bpf_map* map = FindMap(object_.get(), name);
    std::string key(bpf_map__key_size(map), '\0');
    size_t count = 0;
    while (bpf_map_get_next_key(bpf_map__fd(map), count == 0 ? nullptr : key.data(), key.data()) ==
           0) {
        count++;
    }
    return count;
}

}  // namespace android::extfuse
