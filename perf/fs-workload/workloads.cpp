// SPDX-License-Identifier: Apache-2.0

#include "workloads.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "replay.h"
#include "saves.h"

namespace android::fs_workload {

using base::ErrnoError;
using base::Error;

namespace {

constexpr uint64_t kListedNames = 500;
constexpr uint64_t kMaxAppend = 16 << 10;
constexpr char kNestedFile[] = "roms/console/data";

std::string In(const Worker& w, const std::string& name) {
    return w.params().dir + "/" + name;
}

uint64_t Blocks(const Worker& w) {
    return w.params().file_size / w.params().io_size;
}

uint64_t AnyOffset(Worker& w) {
    return w.Below(Blocks(w)) * w.params().io_size;
}

// Calls visit(name) for each name that does not start with a dot.
template <typename Visit>
Result<void> ForEachEntry(const std::string& dir, Visit visit) {
    const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(dir.c_str()), closedir);
    if (!stream) return ErrnoError() << "opendir " << dir;
    while (true) {
        errno = 0;
        const dirent* entry = readdir(stream.get());
        if (!entry && errno != 0) return ErrnoError() << "readdir " << dir;
        if (!entry) return {};
        if (entry->d_name[0] == '.') continue;
        if (auto r = visit(entry->d_name); !r.ok()) return r;
    }
}

// Calls operation(path) for this thread's share of the tree.
template <typename Operation>
Result<void> ForEachFile(Worker& w, Operation operation) {
    const Params& p = w.params();
    Tree tree(p);
    const uint64_t end = p.files * (w.index() + 1) / p.threads;
    for (uint64_t i = p.files * w.index() / p.threads; i < end; i++) {
        if (auto r = w.Count([&] { return operation(tree.File(i)); }); !r.ok()) return r;
    }
    return {};
}

Result<void> PrepareNothing(Worker&) {
    return {};
}

Result<void> PrepareOperations(Worker& w) {
    if (auto r = w.CreateFile(In(w, "data"), w.params().file_size); !r.ok()) return r;
    if (auto r = MakeDirectory(In(w, "names")); !r.ok()) return r;
    for (uint64_t i = 0; i < kListedNames; i++) {
        if (auto r = w.CreateFile(In(w, "names/asset" + std::to_string(i)), 0); !r.ok()) return r;
    }
    return {};
}

Result<void> PrepareNested(Worker& w) {
    for (const char* directory : {"roms", "roms/console"}) {
        if (auto r = MakeDirectory(In(w, directory)); !r.ok()) return r;
    }
    return w.CreateFile(In(w, kNestedFile), w.params().file_size);
}

Result<void> PrepareDirectories(Worker& w) {
    Tree tree(w.params());
    for (uint64_t i = 0; i < w.params().files; i += w.params().files_per_dir) {
        if (auto r = MakeDirectory(tree.DirectoryOf(i)); !r.ok()) return r;
    }
    return {};
}

Result<void> PrepareTree(Worker& w) {
    if (auto r = PrepareDirectories(w); !r.ok()) return r;
    Tree tree(w.params());
    for (uint64_t i = 0; i < w.params().files; i++) {
        if (auto r = w.CreateFile(tree.File(i), w.params().file_size); !r.ok()) return r;
    }
    return {};
}

// The per-operation table.

Result<void> StatOne(Worker& w) {
    const std::string path = In(w, "data");
    return w.Repeat([&] { return Stat(path); });
}

Result<void> StatMissing(Worker& w) {
    const std::string path = In(w, "missing");
    return w.Repeat([&]() -> Result<void> {
        struct stat64 st;
        if (stat64(path.c_str(), &st) == 0) return Error() << path << " should not exist";
        if (errno != ENOENT) return ErrnoError() << "stat " << path;
        return {};
    });
}

Result<void> OpenAndRead(Worker& w, const std::string& path) {
    auto fd = Open(path, O_RDONLY);
    if (!fd.ok()) return fd.error();
    return w.ReadAt(fd->get(), path, std::min(w.params().io_size, w.params().file_size), 0);
}

Result<void> OpenOne(Worker& w) {
    const std::string path = In(w, "data");
    return w.Repeat([&] { return OpenAndRead(w, path); });
}

template <bool kThenStat>
Result<void> RandomRead(Worker& w) {
    const std::string path = In(w, "data");
    auto fd = Open(path, O_RDONLY);
    if (!fd.ok()) return fd.error();
    if (Blocks(w) == 0) return Error() << "--file-size is less than --io-size";
    return w.Repeat([&]() -> Result<void> {
        if (auto r = w.ReadAt(fd->get(), path, w.params().io_size, AnyOffset(w)); !r.ok()) return r;
        struct stat64 st;
        if (kThenStat && fstat64(fd->get(), &st) != 0) return ErrnoError() << "fstat " << path;
        return {};
    });
}

Result<void> List(Worker& w) {
    const std::string path = In(w, "names");
    return w.Repeat([&]() -> Result<void> {
        uint64_t names = 0;
        auto listed = ForEachEntry(path, [&](const char*) -> Result<void> {
            names++;
            return {};
        });
        if (!listed.ok() || names == kListedNames) return listed;
        return Error() << path << " lists " << names << " names, not " << kListedNames;
    });
}

Result<void> CreateAndUnlink(Worker& w) {
    // Unless the kernel holds another file of this owner, each unlink releases the owner's quota
    // record. It then spins until that has no readers, for a time that varies from run to run.
    auto other = Open(In(w, "other"), O_WRONLY | O_CREAT);
    if (!other.ok()) return other.error();
    const std::string path = In(w, "new");
    return w.Repeat([&] {
        if (auto r = w.CreateFile(path, w.params().io_size); !r.ok()) return r;
        return Unlink(path);
    });
}

Result<void> StatNested(Worker& w) {
    const std::string path = In(w, kNestedFile);
    return w.Repeat([&] { return Stat(path); });
}

Result<void> FstatNested(Worker& w) {
    const std::string path = In(w, kNestedFile);
    auto fd = Open(path, O_RDONLY);
    if (!fd.ok()) return fd.error();
    return w.Repeat([&]() -> Result<void> {
        struct stat64 st;
        if (fstat64(fd->get(), &st) != 0) return ErrnoError() << "fstat " << path;
        return {};
    });
}

// Trees of small files. These use whole paths, as a game's engine does.

Result<void> Walk(Worker& w) {
    uint64_t files = 0;
    auto walked = ForEachEntry(w.params().dir, [&](const char* directory_name) {
        const std::string directory = In(w, directory_name);
        if (auto r = w.Count([&] { return Stat(directory); }); !r.ok()) return r;
        std::string path = directory + "/";
        return ForEachEntry(directory, [&](const char* name) {
            files++;
            path.replace(directory.size() + 1, std::string::npos, name);
            return w.Count([&] { return Stat(path); });
        });
    });
    if (!walked.ok() || files == w.params().files) return walked;
    return Error() << w.params().dir << " lists " << files << " files, not " << w.params().files;
}

Result<void> StatAny(Worker& w) {
    Tree tree(w.params());
    return w.Repeat([&] { return Stat(tree.File(w.Below(w.params().files))); });
}

Result<void> OpenAny(Worker& w) {
    Tree tree(w.params());
    return w.Repeat([&] { return OpenAndRead(w, tree.File(w.Below(w.params().files))); });
}

Result<void> UnpackAndRemove(Worker& w) {
    if (auto r = PrepareDirectories(w); !r.ok()) return r;
    const auto create = [&](const std::string& path) {
        return w.CreateFile(path, w.params().file_size);
    };
    if (auto r = ForEachFile(w, create); !r.ok()) return r;
    return ForEachEntry(w.params().dir, [&](const char* directory_name) -> Result<void> {
        const std::string directory = In(w, directory_name);
        const auto remove = [&](const char* name) { return Unlink(directory + "/" + name); };
        if (auto r = ForEachEntry(directory, remove); !r.ok()) return r;
        if (rmdir(directory.c_str()) != 0) return ErrnoError() << "rmdir " << directory;
        return {};
    });
}

// Table 5 of Vangoor et al., "Performance and Resource Utilization of FUSE User-Space File
// Systems", ACM TOS 2019.

enum class Order { kSequential, kRandom };

// Threads take the files in turn. Each goes through all of its file in sequence, or shares the
// random transfers with the others.
template <Order kOrder, int kFlags>
Result<void> Transfer(Worker& w) {
    constexpr bool kWrites = (kFlags & O_ACCMODE) != O_RDONLY;
    const Params& p = w.params();
    if (Blocks(w) == 0) return Error() << "--file-size is less than --io-size";
    const std::string path = Tree(p).File(w.index() % p.files);
    auto fd = Open(path, kFlags);
    if (!fd.ok()) return fd.error();
    const uint64_t count =
            kOrder == Order::kRandom ? (Blocks(w) + p.threads - 1) / p.threads : Blocks(w);
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t offset = kOrder == Order::kRandom ? AnyOffset(w) : i * p.io_size;
        auto moved = w.Count([&] {
            return kWrites ? w.WriteAt(fd->get(), path, p.io_size, offset)
                           : w.ReadAt(fd->get(), path, p.io_size, offset);
        });
        if (!moved.ok()) return moved;
    }
    // The study's files exceed memory. Ours may not, and a write-back cache must not hide work.
    return kWrites ? Sync(fd->get(), path) : Result<void>();
}

Result<void> CreateFiles(Worker& w) {
    return ForEachFile(
            w, [&](const std::string& path) { return w.CreateFile(path, w.params().file_size); });
}

Result<void> ReadFiles(Worker& w) {
    return ForEachFile(w, [&](const std::string& path) { return w.ReadFile(path); });
}

Result<void> DeleteFiles(Worker& w) {
    return ForEachFile(w, Unlink);
}

// The servers make the calls of Filebench's personalities, but on files of one size. A thread
// changes only its own files, where Filebench would lock them.

Result<void> Append(Worker& w, const std::string& path, int flags, bool durable) {
    auto fd = Open(path, flags | O_APPEND);
    if (!fd.ok()) return fd.error();
    if ((flags & O_ACCMODE) == O_RDWR) {
        if (auto r = w.ReadToEnd(fd->get(), path); !r.ok()) return r;
    }
    if (auto r = w.Write(fd->get(), path, 1 + w.Below(kMaxAppend)); !r.ok()) return r;
    if (auto r = durable ? Sync(fd->get(), path) : Result<void>(); !r.ok()) return r;
    return Close(std::move(*fd), path);
}

Result<void> WebServer(Worker& w) {
    constexpr uint64_t kPagesPerLogEntry = 10;
    const std::string log_path = In(w, "log");
    auto log = Open(log_path, O_WRONLY | O_CREAT | O_APPEND);
    if (!log.ok()) return log.error();
    Tree tree(w.params());
    return ForEachFile(w, [&](const std::string&) {
        auto served = w.ReadFile(tree.File(w.Below(w.params().files)));
        if (!served.ok() || w.operations() % kPagesPerLogEntry != 0) return served;
        return w.Write(log->get(), log_path, 1 + w.Below(kMaxAppend));
    });
}

Result<void> MailServer(Worker& w) {
    return ForEachFile(w, [&](const std::string& path) {
        if (auto r = Unlink(path); !r.ok()) return r;
        if (auto r = Append(w, path, O_WRONLY | O_CREAT, true); !r.ok()) return r;
        if (auto r = Append(w, path, O_RDWR, true); !r.ok()) return r;
        return w.ReadFile(path);
    });
}

Result<void> FileServer(Worker& w) {
    return ForEachFile(w, [&](const std::string& path) {
        const std::string created = path + ".new";
        if (auto r = w.CreateFile(created, w.params().file_size); !r.ok()) return r;
        if (auto r = Append(w, path, O_WRONLY, false); !r.ok()) return r;
        if (auto r = w.ReadFile(path); !r.ok()) return r;
        if (auto r = Unlink(path); !r.ok()) return r;
        return Stat(created);
    });
}

constexpr Workload kWorkloads[] = {
        {"stat", "a stat", PrepareOperations, StatOne, true},
        {"stat-missing", "a stat of a missing name", PrepareOperations, StatMissing, false},
        {"open-read", "open, read, close", PrepareOperations, OpenOne, true},
        {"random-read", "a read at a random offset", PrepareOperations, RandomRead<false>, true},
        {"read-fstat", "the same, then fstat", PrepareOperations, RandomRead<true>, false},
        {"list", "a listing of 500 names", PrepareOperations, List, false},
        {"create", "create, write, close, unlink", PrepareOperations, CreateAndUnlink, false},
        {"stat-nested", "a stat three levels down", PrepareNested, StatNested, false},
        {"fstat-nested", "an fstat of that file", PrepareNested, FstatNested, false},
        {"save", "write, fsync, rename, fsync of the folder", PrepareNothing, SaveAtomically,
         false},
        {"sqlite", "a commit with a rollback journal", PrepareDatabase, CommitToDatabase, false},
        {"replay", "a call of the script", PrepareReplay, Replay, false},
        {"walk", "an entry, listed and given to stat", PrepareTree, Walk, false},
        {"stat-any", "a stat of a random file", PrepareTree, StatAny, false},
        {"open-any", "open, read, close of a random file", PrepareTree, OpenAny, false},
        {"unpack", "a file, written and later removed", PrepareNothing, UnpackAndRemove, false},
        {"seq-rd", "a read", PrepareTree, Transfer<Order::kSequential, O_RDONLY>, true},
        {"rnd-rd", "a read", PrepareTree, Transfer<Order::kRandom, O_RDONLY>, true},
        {"seq-wr", "a write", PrepareDirectories, Transfer<Order::kSequential, O_WRONLY | O_CREAT>,
         true},
        {"rnd-wr", "a write", PrepareTree, Transfer<Order::kRandom, O_WRONLY>, true},
        {"files-cr", "a file created", PrepareDirectories, CreateFiles, true},
        {"files-rd", "a file read", PrepareTree, ReadFiles, true},
        {"files-del", "a file removed", PrepareTree, DeleteFiles, true},
        {"web-server", "a page read; every tenth is logged", PrepareTree, WebServer, true},
        {"mail-server", "a mailbox replaced, appended to and read", PrepareTree, MailServer, true},
        {"file-server", "a file written; one appended to, read and removed", PrepareTree,
         FileServer, true},
};

}  // namespace

std::span<const Workload> Workloads() {
    return kWorkloads;
}

}  // namespace android::fs_workload
