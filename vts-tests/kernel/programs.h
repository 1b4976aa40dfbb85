// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <linux/extfuse.h>

#include <memory>
#include <string>

#include <android-base/unique_fd.h>

struct bpf_object;

namespace android::extfuse {

// A BPF object that is installed with the test. Errors are positive errnos.
class Programs {
  public:
    explicit Programs(const std::string& name);

    // Before Load(): the struct_ops map's value, and the only program that it is to have.
    extfuse_ops& ops(const char* map);
    void UseOnlyGate(const char* map, const char* program);

    int Load();
    // What the verifier said about the program of UseOnlyGate().
    const char* log() const { return log_.c_str(); }

    // The programs stay registered until the result is closed. On failure it sets errno.
    base::unique_fd Register(const char* map) const;

    void* globals() const;
    size_t CountEntries(const char* map) const;

  private:
    std::unique_ptr<bpf_object, void (*)(bpf_object*)> object_;
    std::string log_;
};

}  // namespace android::extfuse
