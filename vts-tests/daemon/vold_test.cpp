// SPDX-License-Identifier: Apache-2.0

// The way in which the vold of each release starts and stops /system/bin/sdcard.

#include <sys/mount.h>

#include "support/views.h"

namespace android::sdcardfs::vts {
namespace {

class VoldTest : public ViewsFixture {
  protected:
    // `views` are in the order of unmounting. The volume is ready once the last has a new st_dev.
    void MountAndUnmount(const Arguments& flags, const std::vector<std::string>& views) {
        Put("0/f", "data");
        for (const std::string& view : views) {
            Mkdir(Scratch("runtime"));
            Mkdir(Scratch("runtime/" + view));
            ASSERT_EQ(Outcome(mkdir(In(view).c_str(), 0700)), "ok");
        }
        const std::string watched = In(views.back());
        const auto before = StatOf(watched).st_dev;

        Arguments command = ViewArguments(flags);
        command.insert(command.begin(), "sdcardfs-ext");
        Process sdcard(command);
        const auto ready = [&] { return StatOf(watched).st_dev != before; };
        ASSERT_TRUE(WaitUntil([&] { return ready() || !sdcard.Running(); }));
        if (!ready()) return CheckStarted(sdcard.Wait(), tier());

        const std::vector<MountEntry> mounts = MountsBelow(Scratch());
        EXPECT_EQ(mounts.size(), views.size());
        for (const MountEntry& mount : mounts) {
            EXPECT_PRED2(Contains, mount.options, "rw,nosuid,nodev,noexec,noatime");
        }
        EXPECT_EQ(Read(In("default", "0/f")), "data");
        // Android 10 blocks until this process exits. The others signal it after the unmount, so in
        // every release the unmount alone has to end the daemon.
        EXPECT_EQ(sdcard.Wait().status, 0) << sdcard.err();

        // Each view must outlive those before it. A busy one would cost vold ten seconds.
        for (const std::string& view : views) {
            EXPECT_EQ(Read(In(view, "0/f")), "data") << view;
            EXPECT_EQ(Outcome(umount2(In(view).c_str(), UMOUNT_NOFOLLOW)), "ok") << view;
        }
        for (const std::string& view : views) EXPECT_EQ(Rmdir(In(view)), "ok") << view;
        EXPECT_EQ(ReapChildren(), 0) << sdcard.err();
    }
};
INSTANTIATE_TIERS(VoldTest, EveryTier());

TEST_P(VoldTest, Android7To9) {
    // Of 7 and 8.0, of 8.1 and of 9. Each start is also one after a stop.
    for (const Arguments& flags :
         {Arguments{"-m", "-w"}, {"-m", "-w", "-G"}, {"-m", "-w", "-G", "-i"}}) {
        SCOPED_TRACE(flags.back());
        MountAndUnmount(flags, {"default", "read", "write"});
        if (Stopped()) return;
    }
}

TEST_P(VoldTest, Android10) {
    MountAndUnmount(EmulatedFlags(), {"default", "read", "write", "full"});
}

}  // namespace
}  // namespace android::sdcardfs::vts
