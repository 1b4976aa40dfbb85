// SPDX-License-Identifier: Apache-2.0

#include "replay.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <optional>
#include <sstream>
#include <string_view>

#include "worker.h"

namespace android::fs_workload {

using base::ErrnoError;
using base::Error;
using Line = Script::Line;

namespace {

constexpr std::string_view kHeader = "fs-workload replay 1";
constexpr uint64_t kMaxSlots = 1 << 20;

// The script's flags, since architectures differ in theirs.
int OpenFlags(int64_t bits) {
    constexpr int kFlags[] = {O_WRONLY, O_RDWR,      O_CREAT, O_TRUNC,
                              O_APPEND, O_DIRECTORY, O_PATH,  O_DSYNC};
    int flags = O_CLOEXEC;
    for (size_t i = 0; i < std::size(kFlags); i++) {
        if ((bits >> i & 1) != 0) flags |= kFlags[i];
    }
    return flags;
}

// One call, and what it may use.
struct Call {
    const Line& line;
    base::unique_fd& file;
    Worker& worker;

    const char* path() const { return line.path.c_str(); }
    int fd() const { return file.get(); }
};

// `a` bytes at offset `b`, or at the file's own if that is negative. The buffer may be smaller.
template <bool kWrites>
bool Transfer(const Call& c) {
    const std::span<char> buffer = c.worker.buffer();
    int64_t done = 0;
    for (;;) {
        const size_t size = std::min<uint64_t>(c.line.a - done, buffer.size());
        const off64_t at = c.line.b + done;
        ssize_t count = 0;
        if (c.line.b < 0) {
            count = kWrites ? write(c.fd(), buffer.data(), size)
                            : read(c.fd(), buffer.data(), size);
        } else {
            count = kWrites ? pwrite64(c.fd(), buffer.data(), size, at)
                            : pread64(c.fd(), buffer.data(), size, at);
        }
        if (count < 0) return false;
        c.worker.AddBytes(count);
        done += count;
        if (done == c.line.a || static_cast<size_t>(count) < size) return true;
    }
}

// A log does not show which pages were touched, so this reads them all.
bool Map(const Call& c) {
    // The log's machine may have had smaller pages.
    const int64_t before = c.line.b % getpagesize();
    const size_t size = c.line.a + before;
    void* address =
            mmap64(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, c.fd(), c.line.b - before);
    return address != MAP_FAILED && munmap(address, size) == 0;
}

// To the end, since file systems differ in how much one call returns.
bool List(const Call& c) {
    const std::span<char> buffer = c.worker.buffer();
    const size_t size = std::min<uint64_t>(c.line.a, buffer.size());
    for (;;) {
        const long count = syscall(__NR_getdents64, c.fd(), buffer.data(), size);
        if (count <= 0) return count == 0;
    }
}

bool OpenFile(const Call& c) {
    c.file.reset(open(c.path(), OpenFlags(c.line.a), 0666));
    return c.file >= 0;
}

bool StatPath(const Call& c) {
    struct stat64 st;
    return stat64(c.path(), &st) == 0;
}

bool StatFile(const Call& c) {
    struct stat64 st;
    return fstat64(c.fd(), &st) == 0;
}

bool StatFs(const Call& c) {
    struct statfs64 st;
    return statfs64(c.path(), &st) == 0;
}

struct Verb {
    std::string_view name;
    // Returns whether it succeeded. Null for what describes the tree.
    bool (*run)(const Call&);
};

constexpr Verb kVerbs[] = {
        {"directory", nullptr},
        {"file", nullptr},
        {"open", OpenFile},
        {"close", [](const Call& c) { return close(c.file.release()) == 0; }},
        {"read", Transfer<false>},
        {"write", Transfer<true>},
        {"map", Map},
        {"list", List},
        {"stat", StatPath},
        {"fstat", StatFile},
        {"statfs", StatFs},
        {"seek", [](const Call& c) { return lseek64(c.fd(), c.line.a, SEEK_SET) >= 0; }},
        {"truncate", [](const Call& c) { return ftruncate64(c.fd(), c.line.a) == 0; }},
        {"fsync", [](const Call& c) { return fsync(c.fd()) == 0; }},
        {"fdatasync", [](const Call& c) { return fdatasync(c.fd()) == 0; }},
        {"access", [](const Call& c) { return access(c.path(), static_cast<int>(c.line.a)) == 0; }},
        {"mkdir", [](const Call& c) { return mkdir(c.path(), 0777) == 0; }},
        {"rmdir", [](const Call& c) { return rmdir(c.path()) == 0; }},
        {"unlink", [](const Call& c) { return unlink(c.path()) == 0; }},
        {"rename", [](const Call& c) { return rename(c.path(), c.line.new_path.c_str()) == 0; }},
};

// Undoes %XX, and refuses a path that could lead out of `dir`.
std::optional<std::string> ParsePath(std::string_view text, const std::string& dir) {
    std::string path = dir;
    if (text == ".") return path;
    path += '/';
    for (size_t i = 0; i < text.size(); i++) {
        uint8_t byte = text[i];
        if (byte == '%') {
            const std::string_view digits = text.substr(i + 1, 2);
            const char* begin = digits.data();
            if (std::from_chars(begin, begin + digits.size(), byte, 16).ptr != begin + 2) return {};
            i += 2;
        }
        if (byte == 0) return {};
        path += static_cast<char>(byte);
    }
    if ((path + "/").find("/../", dir.size()) != std::string::npos) return {};
    return path;
}

std::optional<Line> ParseLine(const std::string& text, const std::string& dir) {
    std::istringstream fields(text);
    Line line;
    std::string verb, path, new_path;
    fields >> verb >> line.number >> line.succeeded >> line.slot >> line.a >> line.b >> path >>
            new_path;
    line.verb = std::ranges::find(kVerbs, verb, &Verb::name) - std::begin(kVerbs);
    auto first = ParsePath(path, dir);
    auto second = ParsePath(new_path, dir);
    if (!fields || line.verb == std::size(kVerbs) || line.slot >= kMaxSlots || line.a < 0 ||
        !first || !second) {
        return {};
    }
    line.path = std::move(*first);
    line.new_path = std::move(*second);
    return line;
}

}  // namespace

Result<Script> Script::Load(const std::string& file, const std::string& dir) {
    std::ifstream input(file);
    if (!input) return ErrnoError() << "open " << file;
    std::string text;
    if (!std::getline(input, text) || !text.starts_with(kHeader)) {
        return Error() << file << " is not a script from sdcardfs-bench --replay";
    }
    Script script;
    for (uint64_t number = 2; std::getline(input, text); number++) {
        auto line = ParseLine(text, dir);
        if (!line) return Error() << file << ":" << number << ": not a call that can be replayed";
        (kVerbs[line->verb].run ? script.calls : script.tree).push_back(std::move(*line));
    }
    return script;
}

Result<void> PrepareReplay(Worker& w) {
    for (const Line& line : w.params().script.tree) {
        const bool is_file = kVerbs[line.verb].name == "file";
        auto made = is_file ? w.CreateFile(line.path, line.a) : MakeDirectory(line.path);
        if (!made.ok()) return made;
    }
    return {};
}

Result<void> Replay(Worker& w) {
    std::vector<base::unique_fd> files;
    for (const Line& line : w.params().script.calls) {
        if (line.slot >= files.size()) files.resize(line.slot + 1);
        auto counted = w.Count([&]() -> Result<void> {
            const bool succeeded = kVerbs[line.verb].run({line, files[line.slot], w});
            if (succeeded != line.succeeded) w.Diverged(line.number);
            return {};
        });
        if (!counted.ok()) return counted;
    }
    return {};
}

}  // namespace android::fs_workload
