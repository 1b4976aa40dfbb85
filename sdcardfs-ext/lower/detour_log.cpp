// SPDX-License-Identifier: Apache-2.0

#include "lower/detour_log.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <vector>

#include <android-base/file.h>
#include <android-base/logging.h>
#include <android-base/strings.h>

#include "policy/names.h"
#include "util/files.h"

namespace android::sdcardfs {
namespace {

// The first field of a record. The three of a Detour follow, and each ends with a NUL.
constexpr char kFormat[] = "sdcardfs-ext-renaming 1";

bool Sync(borrowed_fd dir) {
    const auto opened = OpenChild(dir, ".");
    return opened.ok() && fsync(opened->get()) == 0;
}

Result<void> WriteRecord(const std::string& path, const std::string& text) {
    const unique_fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!file.ok() || !base::WriteStringToFd(text, file) || fsync(file.get()) != 0) {
        return ErrnoError() << "cannot write " << path;
    }
    return SyncDirectory(base::Dirname(path));
}

}  // namespace

DetourLog::DetourLog(const LowerTree& lower, std::string state_dir, const std::string& source)
    : lower_(lower),
      state_dir_(std::move(state_dir)),
      prefix_("renaming-" + std::to_string(HashName(source, {0, 0}, false)) + "-") {}

ErrnoOr<void> DetourLog::Record(const Detour& detour, borrowed_fd dir,
                                const std::function<ErrnoOr<void>()>& renames) const {
    const std::string path = state_dir_ + "/" + prefix_ + std::to_string(arc4random());
    Result<void> recorded = MakeDirectories(state_dir_, 0700);
    if (recorded.ok()) {
        const std::vector<std::string> fields = {kFormat, detour.directory, detour.name,
                                                 detour.target, ""};
        recorded = WriteRecord(path, base::Join(fields, '\0'));
    }
    if (!recorded.ok()) {
        LOG(WARNING) << "renaming with no record for a power cut: " << recorded.error();
    }
    const ErrnoOr<void> renamed = renames();
    // The state directory may be on another disk.
    if (recorded.ok() && Sync(dir)) unlink(path.c_str());
    return renamed;
}

// A name that is missing proves nothing, since its directory may still be encrypted.
bool DetourLog::Finish(const Detour& detour) const {
    const auto dir = lower_.OpenPath(detour.directory, O_PATH | O_DIRECTORY);
    if (!dir.ok()) return false;
    if (syscall(__NR_renameat2, dir->get(), detour.name.c_str(), dir->get(), detour.target.c_str(),
                RENAME_NOREPLACE) == 0) {
        return Sync(*dir);
    }
    return lower_.StatChild(*dir, detour.target.c_str()).ok();
}

void DetourLog::FinishAll() const {
    const unique_fd dir(open(state_dir_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    std::vector<std::string> paths;
    std::ignore = ReadEntries(dir, 0, [&](const dirent64& entry) {
        if (base::StartsWith(entry.d_name, prefix_))
            paths.push_back(state_dir_ + "/" + entry.d_name);
        return true;
    });
    for (const std::string& path : paths) {
        std::string text;
        if (!base::ReadFileToString(path, &text)) continue;
        const std::vector<std::string> fields = base::Split(text, std::string(1, '\0'));
        if (fields.size() > 1 && fields[0] != kFormat) {
            LOG(WARNING) << "leaving " << path << ", which has an unknown format";
            continue;
        }
        // A record that lacks its last NUL was cut short, before any rename.
        if (fields.size() != 5 || Finish({fields[1], fields[2], fields[3]})) unlink(path.c_str());
    }
}

}  // namespace android::sdcardfs
