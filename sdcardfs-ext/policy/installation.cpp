// SPDX-License-Identifier: Apache-2.0

#include "policy/installation.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <algorithm>

#include <android-base/parseint.h>

#include "util/errno_or.h"

namespace android::sdcardfs {
namespace {

int64_t Nanoseconds(const statx_timestamp& time) {
    constexpr int64_t kPerSecond = 1'000'000'000;
    return std::clamp<int64_t>(time.tv_sec, 0, INT64_MAX / kPerSecond - 1) * kPerSecond +
           time.tv_nsec;
}

// All zero on failure.
struct statx Inspect(int dir, const std::string& path) {
    struct statx st = {};
    if (statx(dir, path.c_str(), AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &st) != 0) st = {};
    return st;
}

}  // namespace

Installation InstallationByList(const std::string& packages_list) {
    const struct statx st = Inspect(AT_FDCWD, packages_list);
    const int64_t changed = st.stx_mask == 0 ? INT64_MAX : Nanoseconds(st.stx_ctime);
    return {"list:" + std::to_string(st.stx_ino) + ":" + std::to_string(changed), changed};
}

Installation InstallationByDirectory(const std::string& path, const Installation& by_list) {
    if (!path.starts_with('/')) return by_list;
    const unique_fd dir(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (dir < 0) return by_list;

    // Inode numbers are used again, and Android's f2fs keeps no birth times.
    const struct statx st = Inspect(dir.get(), "");
    const int64_t born = (st.stx_mask & STATX_BTIME) != 0 ? Nanoseconds(st.stx_btime) : 0;
    unsigned long generation = 0;
    if (ioctl(dir.get(), FS_IOC_GETVERSION, &generation) != 0) generation = 0;
    if (st.stx_mask == 0 || (born == 0 && generation == 0)) return by_list;

    return {"dir:" + std::to_string(st.stx_ino) + ":" + std::to_string(generation) + ":" +
                    std::to_string(born),
            born != 0 ? born : std::min(Nanoseconds(st.stx_ctime), by_list.since_ns)};
}

std::string StampAsOf(const std::string& path) {
    return "time:" + std::to_string(Nanoseconds(Inspect(AT_FDCWD, path).stx_mtime));
}

bool HasStamp(const Installation& now, const std::string& stamp) {
    constexpr std::string_view kTime = "time:";
    if (!stamp.starts_with(kTime)) return stamp == now.stamp;
    int64_t then = 0;
    return base::ParseInt(stamp.substr(kTime.size()), &then) && now.since_ns <= then;
}

}  // namespace android::sdcardfs
