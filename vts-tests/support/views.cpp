// SPDX-License-Identifier: Apache-2.0

#include "support/views.h"

#include <android-base/stringprintf.h>

namespace android::sdcardfs::vts {

void ViewsFixture::SetUp() {
    if (GetParam().casefolded && !Casefold()) {
        GTEST_SKIP() << "the file system of " << kScratchRoot << " has no casefold feature";
    }
}

Arguments ViewsFixture::ViewArguments(const Arguments& flags) const {
    Arguments arguments = DaemonArguments({"--runtime-root=" + Scratch("runtime")});
    std::erase(arguments, "-m");
    std::erase(arguments, "--mount=" + Mounted());
    arguments.insert(arguments.begin(), flags.begin(), flags.end());
    arguments.insert(arguments.begin(), "--accel=" + tier());
    return arguments;
}

void ViewsFixture::StartViews(const Arguments& flags) {
    CheckStarted(Launch(ViewArguments(flags)), tier());
}

std::string ViewsFixture::In(const std::string& view, const std::string& path) const {
    return Scratch("runtime/" + view + "/emulated" + (path.empty() ? "" : "/" + path));
}

std::string ViewsFixture::Shown(const std::string& view, const std::string& path) const {
    const struct stat st = StatOf(In(view, path));
    return base::StringPrintf("%u:%u %o", st.st_uid, st.st_gid, st.st_mode & 07777);
}

Fields ViewsFixture::ViewStatus() const {
    const Finished finished = RunProgram({"sdcardctl", "status", In("read"), "--json"});
    EXPECT_EQ(finished.status, 0) << finished.err;
    return ParseJson(finished.out);
}

}  // namespace android::sdcardfs::vts
