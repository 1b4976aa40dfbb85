// SPDX-License-Identifier: Apache-2.0

// Loading programs. This is a library of its own because it alone needs libbpf.

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include <android-base/result.h>
#include <android-base/unique_fd.h>

namespace android::extfuse {

// Replaces the sizes of the named maps.
using MapSizes = std::map<std::string, uint32_t>;

struct LoadOptions {
    std::string object;
    std::string pin_dir = "/sys/fs/bpf";
    MapSizes map_sizes;
};

// Loads a BPF object, registers its struct_ops maps and pins everything under the names that
// Android's bpfloader uses: map_OBJECT_NAME, prog_OBJECT_NAME and link_OBJECT_NAME. The programs
// stay registered for as long as their link is pinned. On failure nothing is left pinned.
base::Result<void> LoadAndPin(const LoadOptions& options);

// Programs for one server, with maps of their own. They stay registered for as long as this object,
// or its copy in a forked process, exists.
class PrivatePrograms {
  public:
    // The object at `path` must have one struct extfuse_ops, whose name is replaced by a random
    // one. Needs libbpf 1.4.
    static base::Result<PrivatePrograms> Load(const std::string& path,
                                              const MapSizes& map_sizes = {});

    // For BindOptions::programs.
    const std::string& name() const { return name_; }

  private:
    PrivatePrograms(std::string name, base::unique_fd link)
        : name_(std::move(name)), link_(std::move(link)) {}

    std::string name_;
    base::unique_fd link_;
};

}  // namespace android::extfuse
