// SPDX-License-Identifier: Apache-2.0

#include <extfuse/loader.h>

#include <fcntl.h>
#include <linux/extfuse.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>
#include <vector>

#include <android-base/file.h>
#include <android-base/stringprintf.h>
#include <bpf/bpf.h>
#include <bpf/libbpf.h>

namespace android::extfuse {
namespace {

using base::ErrnoError;
using base::Error;
using base::Result;

using Object = std::unique_ptr<bpf_object, decltype(&bpf_object__close)>;
using Link = std::unique_ptr<bpf_link, decltype(&bpf_link__destroy)>;

// Removes its pins again unless it is told to keep them.
class Pins {
  public:
    explicit Pins(const LoadOptions& options)
        : dir_(options.pin_dir), stem_(base::Basename(options.object)) {
        stem_ = stem_.substr(0, stem_.rfind('.'));
    }
    Pins(const Pins&) = delete;
    Pins& operator=(const Pins&) = delete;
    ~Pins() {
        for (const std::string& path : paths_) unlink(path.c_str());
    }

    Result<void> Add(const std::string& kind, const std::string& name, int fd) {
        const std::string path = dir_ + "/" + kind + "_" + stem_ + "_" + name;
        if (bpf_obj_pin(fd, path.c_str()) != 0) return ErrnoError() << "cannot pin " << path;
        paths_.push_back(path);
        if (chmod(path.c_str(), 0440) != 0) return ErrnoError() << "cannot protect " << path;
        return {};
    }

    void Keep() { paths_.clear(); }

  private:
    std::string dir_;
    std::string stem_;
    std::vector<std::string> paths_;
};

Result<void> LoadIntoKernel(bpf_object* object, const std::string& path, const MapSizes& sizes) {
    for (const auto& [name, size] : sizes) {
        bpf_map* map = bpf_object__find_map_by_name(object, name.c_str());
        if (map == nullptr) return Error() << path << " has no map called " << name;
        if (bpf_map__set_max_entries(map, size) != 0) {
            return ErrnoError() << "cannot resize map " << name;
        }
    }
    if (bpf_object__load(object) == 0) return {};
    return ErrnoError() << "cannot load " << path
                        << " (it needs a kernel with CONFIG_FUSE_EXTFUSE)";
}

// Null unless there is exactly one.
bpf_map* OnlyStructOps(bpf_object* object) {
    bpf_map* found = nullptr;
    bpf_map* map = nullptr;
    bpf_object__for_each_map(map, object) {
        if (bpf_map__type(map) != BPF_MAP_TYPE_STRUCT_OPS) continue;
        if (found != nullptr) return nullptr;
        found = map;
    }
    return found;
}

Result<void> Register(bpf_map* map, Pins* pins) {
    const Link link(bpf_map__attach_struct_ops(map), bpf_link__destroy);
    if (link == nullptr) return ErrnoError() << "cannot register " << bpf_map__name(map);
    return pins->Add("link", bpf_map__name(map), bpf_link__fd(link.get()));
}

}  // namespace

Result<void> LoadAndPin(const LoadOptions& options) {
    const Object object(bpf_object__open_file(options.object.c_str(), nullptr), bpf_object__close);
    if (object == nullptr) return ErrnoError() << "cannot open " << options.object;
    auto loaded = LoadIntoKernel(object.get(), options.object, options.map_sizes);
    if (!loaded.ok()) return loaded;

    Pins pins(options);
    bpf_program* program = nullptr;
    bpf_object__for_each_program(program, object.get()) {
        auto pinned = pins.Add("prog", bpf_program__name(program), bpf_program__fd(program));
        if (!pinned.ok()) return pinned;
    }
    bpf_map* map = nullptr;
    bpf_object__for_each_map(map, object.get()) {
        // Constants and globals have dots in their names, which bpffs does not take.
        if (bpf_map__is_internal(map)) continue;
        auto pinned = pins.Add("map", bpf_map__name(map), bpf_map__fd(map));
        if (!pinned.ok()) return pinned;
    }
    // Last, because Android's policy lets nobody remove a pin, and only this one has an effect.
    bpf_object__for_each_map(map, object.get()) {
        if (bpf_map__type(map) != BPF_MAP_TYPE_STRUCT_OPS) continue;
        if (auto registered = Register(map, &pins); !registered.ok()) return registered;
    }
    pins.Keep();
    return {};
}

Result<PrivatePrograms> PrivatePrograms::Load(const std::string& path, const MapSizes& map_sizes) {
    const Object object(bpf_object__open_file(path.c_str(), nullptr), bpf_object__close);
    if (object == nullptr) return ErrnoError() << "cannot open " << path;

    bpf_map* map = OnlyStructOps(object.get());
    size_t size = 0;
    auto* ops = static_cast<extfuse_ops*>(map ? bpf_map__initial_value(map, &size) : nullptr);
    if (ops == nullptr || size != sizeof(*ops)) {
        return Error() << path << " does not have exactly one struct extfuse_ops";
    }
    std::string name = base::StringPrintf("%08x%07x", arc4random(), arc4random() >> 4);
    ops->name[name.copy(ops->name, sizeof(ops->name) - 1)] = '\0';
    const auto loaded = LoadIntoKernel(object.get(), path, map_sizes);
    if (!loaded.ok()) return base::unexpected(loaded.error());

    // The link holds the programs, and they hold their maps.
    const Link link(bpf_map__attach_struct_ops(map), bpf_link__destroy);
    base::unique_fd fd(link ? fcntl(bpf_link__fd(link.get()), F_DUPFD_CLOEXEC, 0) : -1);
    if (fd < 0) return ErrnoError() << "cannot register the programs of " << path;
    return PrivatePrograms(std::move(name), std::move(fd));
}

}  // namespace android::extfuse
