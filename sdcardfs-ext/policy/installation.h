// SPDX-License-Identifier: Apache-2.0

// Tells one installation of a package from the next, which may have the same name and uid.

#pragma once

#include <cstdint>
#include <string>

namespace android::sdcardfs {

struct Installation {
    // A word that no other installation of the package has.
    std::string stamp;
    // It has been there since this time at the latest, in nanoseconds.
    int64_t since_ns = 0;
};

// For packages that have no directory to go by. Any change to the list makes it another.
Installation InstallationByList(const std::string& packages_list);

// By a directory that is made with the installation and removed with it. Gives `by_list` if there
// is none, or if its file system cannot tell it from a later one.
Installation InstallationByDirectory(const std::string& path, const Installation& by_list);

// A stamp for whichever installation was there when this file was written.
std::string StampAsOf(const std::string& path);

// Whether `now` is known to be the installation that had `stamp`.
bool HasStamp(const Installation& now, const std::string& stamp);

}  // namespace android::sdcardfs
