// SPDX-License-Identifier: Apache-2.0

#include <extfuse/loader.h>

#include <fcntl.h>
#include <linux/extfuse.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>
#include <utility>
#include <vector>

#include <android-base/file.h>
#include <android-base/stringprintf.h>
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <bpf/libbpf_version.h>

namespace android::extfuse {
namespace {

using base::ErrnoError;
using base::Error;
using base::Result;

using Object = std::unique_ptr<bpf_object, decltype(&bpf_object__close)>;
using Link = std::unique_ptr<bpf_link, decltype(&bpf_link__destroy)>;

// Android 14 began with 0.7, and has 1.3 from QPR2.
constexpr std::pair kLibbpfVersion(LIBBPF_MAJOR_VERSION, LIBBPF_MINOR_VERSION);
constexpr bool kLibbpfKnowsLinks = kLibbpfVersion >= std::pair(1, 2);
constexpr bool kLibbpfCanEditOps = kLibbpfVersion >= std::pair(1, 4);

// BPF_F_LINK and BPF_STRUCT_OPS, which the headers of an older libbpf lack.
constexpr uint32_t kMapHasLink = 1U << 13;
constexpr auto kAttachStructOps = static_cast<bpf_attach_type>(44);

// An older libbpf would skip the section .struct_ops.link. It is shown a plain .struct_ops, and
// the maps get their flag from us.
Object OpenForOlderLibbpf(const std::string& path) {
    std::string image;
    if (!base::ReadFileToString(path, &image, /*follow_symlinks=*/true)) {
        return {nullptr, bpf_object__close};
    }
    // The name is in the string tables of both ELF and BTF. Other strings may share its tail.
    const std::string plain = ".struct_ops";
    const std::string linked = plain + ".link" + '\0';
    for (size_t at = 0; (at = image.find(linked, at)) != std::string::npos;) {
        image[at + plain.size()] = '\0';
    }

    // Before 1.0, a failure would otherwise give a pointer that is not null.
    libbpf_set_strict_mode(LIBBPF_STRICT_ALL);
    const std::string name = base::Basename(path);
    bpf_object_open_opts options = {};
    options.sz = sizeof(options);
    options.object_name = name.c_str();
    Object object(bpf_object__open_mem(image.data(), image.size(), &options), bpf_object__close);
    if (object == nullptr) return object;

    bpf_map* map = nullptr;
    bpf_object__for_each_map(map, object.get()) {
        if (bpf_map__type(map) == BPF_MAP_TYPE_STRUCT_OPS) bpf_map__set_map_flags(map, kMapHasLink);
    }
    return object;
}

// Null on failure, with errno set.
Object Open(const std::string& path) {
    if (!kLibbpfKnowsLinks) return OpenForOlderLibbpf(path);
    return {bpf_object__open_file(path.c_str(), nullptr), bpf_object__close};
}

// Registers a struct_ops map and returns its link. Invalid on failure, with errno set.
base::unique_fd Attach(bpf_map* map) {
    const Link link(bpf_map__attach_struct_ops(map), bpf_link__destroy);
    if (link == nullptr) return {};
    if (kLibbpfKnowsLinks) {
        return base::unique_fd(fcntl(bpf_link__fd(link.get()), F_DUPFD_CLOEXEC, 0));
    }
    // An older libbpf has only filled in the map, and would try to empty it again.
    bpf_link__disconnect(link.get());
    return base::unique_fd(bpf_link_create(bpf_map__fd(map), 0, kAttachStructOps, nullptr));
}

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
    const base::unique_fd link = Attach(map);
    if (link < 0) return ErrnoError() << "cannot register " << bpf_map__name(map);
    return pins->Add("link", bpf_map__name(map), link.get());
}

}  // namespace

Result<void> LoadAndPin(const LoadOptions& options) {
    const Object object = Open(options.object);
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
    if (!kLibbpfCanEditOps) return Error() << "private programs need libbpf 1.4 or later";
    const Object object = Open(path);
    if (object == nullptr) return ErrnoError() << "cannot open " << path;

    bpf_map* map = OnlyStructOps(object.get());
    size_t size = 0;
    // Only an older libbpf declares it const.
    const void* value = map ? bpf_map__initial_value(map, &size) : nullptr;
    auto* ops = static_cast<extfuse_ops*>(const_cast<void*>(value));
    // That of version 1 ends with the name.
    if (ops == nullptr || (size != sizeof(*ops) && size != offsetof(extfuse_ops, offers))) {
        return Error() << path << " does not have exactly one struct extfuse_ops";
    }
    std::string name = base::StringPrintf("%08x%07x", arc4random(), arc4random() >> 4);
    ops->name[name.copy(ops->name, sizeof(ops->name) - 1)] = '\0';
    const auto loaded = LoadIntoKernel(object.get(), path, map_sizes);
    if (!loaded.ok()) return base::unexpected(loaded.error());

    // The link holds the programs, and they hold their maps.
    base::unique_fd link = Attach(map);
    if (link < 0) return ErrnoError() << "cannot register the programs of " << path;
    return PrivatePrograms(std::move(name), std::move(link));
}

}  // namespace android::extfuse
