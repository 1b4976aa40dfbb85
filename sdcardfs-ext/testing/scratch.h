// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <filesystem>
#include <string>

#include <android-base/file.h>
#include <android-base/logging.h>

namespace android::sdcardfs {

// A temporary directory that goes with all that is in it.
class Scratch {
  public:
    std::string Path(const std::string& name = "") const { return dir_.path + ("/" + name); }

    void PutDirectory(const std::string& name) const {
        std::filesystem::create_directories(Path(name));
    }
    void Put(const std::string& name, const std::string& text = "") const {
        PutDirectory(base::Dirname(name));
        CHECK(base::WriteStringToFile(text, Path(name)));
    }

  private:
    TemporaryDir dir_;
};

// The message of a Result that should have failed.
template <typename Result>
std::string ErrorOf(const Result& result) {
    return result.ok() ? "no error" : result.error().message();
}

// The errno of an ErrnoOr, or zero.
template <typename ErrnoOr>
int CodeOf(const ErrnoOr& result) {
    return result.ok() ? 0 : result.error();
}

}  // namespace android::sdcardfs
