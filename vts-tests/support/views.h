// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <string>

#include "support/fixture.h"

namespace android::sdcardfs::vts {

constexpr gid_t kSdcardRw = 1015;
constexpr gid_t kEverybody = 9997;

// For tests of sdcard's views. Starts with an empty lower tree and no daemon.
class ViewsFixture : public VolumeTest, public testing::WithParamInterface<Config> {
  protected:
    void SetUp() override;

    static const std::string& tier() { return GetParam().tier; }
    // Those that Android 10's vold gives for emulated storage.
    static Arguments EmulatedFlags() { return {"-m", "-w", "-G", "-i", "-o"}; }

    // The arguments for the views of this volume, with no flags of sdcard but these, -u and -g.
    Arguments ViewArguments(const Arguments& flags) const;
    // The caller must return if Stopped().
    void StartViews(const Arguments& flags);

    std::string In(const std::string& view, const std::string& path = "") const;
    // As in "10057:9997 750".
    std::string Shown(const std::string& view, const std::string& path) const;
    // Once it returns, the daemon knows the packages.
    Fields ViewStatus() const;
};

}  // namespace android::sdcardfs::vts
