// SPDX-License-Identifier: Apache-2.0

#include "support/stock.h"

#include <sys/xattr.h>

#include <algorithm>

#include <android-base/strings.h>

namespace android::sdcardfs::vts {

void StockFixture::SetUp() {
    if (GetParam().casefolded && !Casefold()) {
        GTEST_SKIP() << "the file system of " << kScratchRoot << " has no casefold feature";
    }
    PutDirectory("0/Download");
    for (const char* dir : {"user", "user/0", "user/0/emulated"}) {
        ASSERT_EQ(Mkdir(Scratch(dir)), "ok");
    }
    Prepare();
    model_ = std::make_unique<Process>(
            Arguments{"mediaprovider-model", Lower(), Scratch("user/0/emulated")});
    ASSERT_TRUE(WaitUntil([&] { return model_->out() == "ready\n" || !model_->Running(); }));
    ASSERT_TRUE(model_->Running()) << model_->err();
}

void StockFixture::TearDown() {
    if (model_) {
        UnmountAll();
        EXPECT_EQ(model_->Wait().status, 0);
    }
    VolumeTest::TearDown();
}

Finished StockFixture::LaunchCovers(const std::string& folders, const Arguments& options) {
    EXPECT_EQ(Write(Scratch("covers"), folders), "ok");
    Arguments all = {"--accel=" + tier(), "--grants=/dev/null", "--covers=" + Scratch("covers"),
                     "--cover-root=" + Scratch("user/0/emulated/0")};
    all.insert(all.end(), options.begin(), options.end());
    return Launch(DaemonArguments(all));
}

void StockFixture::Cover(const std::string& folders, const Arguments& options) {
    if (!Stopped()) CheckStarted(LaunchCovers(folders, options), tier());
}

std::string StockFixture::Storage(const std::string& path) const {
    return Scratch("user/0/emulated/0/" + path);
}

bool StockFixture::IsCovered(const std::string& path) const {
    return std::ranges::any_of(MountsBelow(Scratch("user")), [&](const MountEntry& mount) {
        return base::EqualsIgnoreCase(mount.path, Storage(path));
    });
}

void StockFixture::Classify(uid_t uid, const std::string& kind) const {
    const As root(kRoot);
    const std::string name = "user.model." + std::to_string(uid);
    EXPECT_EQ(Outcome(setxattr(Scratch("user/0/emulated").c_str(), name.c_str(), kind.data(),
                               kind.size(), 0)),
              "ok");
}

}  // namespace android::sdcardfs::vts
