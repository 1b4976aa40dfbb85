// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

namespace android::sdcardfs::vts {

// A case-insensitive, case-preserving tree in memory, with the calls of calls.h. Each gives the
// outcomes that are right, since any error that applies may be the one reported.
class Model {
  public:
    using Outcomes = std::set<std::string>;
    using Data = std::shared_ptr<std::string>;

    Outcomes Write(const std::string& path, const std::string& data);
    Outcomes Append(const std::string& path, const std::string& data);
    Outcomes Truncate(const std::string& path, size_t size);
    Outcomes Mkdir(const std::string& path);
    Outcomes Rmdir(const std::string& path);
    Outcomes Unlink(const std::string& path);
    Outcomes Rename(const std::string& from, const std::string& to, unsigned int flags);

    Outcomes Read(const std::string& path) const;
    Outcomes List(const std::string& path) const;
    // A file's size, or "directory".
    Outcomes Stat(const std::string& path) const;

    // Null unless `path` is a file.
    Data DataOf(const std::string& path) const;
    // `path`, with each component that exists in its stored spelling.
    std::string Stored(const std::string& path) const;
    std::vector<std::string> Paths() const;

  private:
    struct Entry {
        std::string name;
        Data data;  // Null for a directory
    };
    // By path in small letters.
    using Entries = std::map<std::string, Entry>;

    const Entry* Find(const std::string& path) const;
    // These give the error of a walk to the parent, to the entry, or to a file, or else "ok".
    std::string ReachParent(const std::string& path) const;
    std::string Reach(const std::string& path) const;
    std::string ReachFile(const std::string& path) const;
    Outcomes RenameErrors(const std::string& from, const std::string& to, unsigned int flags) const;
    // Removes a tree, and gives it by the paths below `path`.
    Entries Take(const std::string& path);
    void Place(const std::string& path, const std::string& name, const Entries& tree);

    Entries entries_;
};

}  // namespace android::sdcardfs::vts
