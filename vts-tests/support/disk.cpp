// SPDX-License-Identifier: Apache-2.0

#include "support/disk.h"

#include <linux/loop.h>
#include <linux/memfd.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <gtest/gtest.h>

#include "support/caller.h"

namespace android::sdcardfs::vts {

void Disk::Mount(const std::string& path, uint64_t mebibytes, const Arguments& mkfs_options,
                 const std::string& mount_options) {
    const unique_fd image(static_cast<int>(syscall(__NR_memfd_create, "disk", MFD_CLOEXEC)));
    ASSERT_EQ(Outcome(ftruncate(image.get(), static_cast<off_t>(mebibytes << 20))), "ok");
    const unique_fd control = OpenFd("/dev/loop-control", O_RDWR);
    ASSERT_EQ(Outcome(control.get()), "ok") << "/dev/loop-control";
    const std::string prefix = Stat("/dev/block/loop0") == "ok" ? "/dev/block/loop" : "/dev/loop";

    loop_config config = {};
    config.fd = image.get();
    config.info.lo_flags = LO_FLAGS_AUTOCLEAR;
    // The node of a new device comes a little later, and somebody else may take it.
    ASSERT_TRUE(WaitUntil([&] {
        device_ = prefix + std::to_string(ioctl(control.get(), LOOP_CTL_GET_FREE));
        loop_ = OpenFd(device_, O_RDWR);
        return ioctl(loop_.get(), LOOP_CONFIGURE, &config) == 0;
    })) << device_;
    // Without CONFIG_BLK_DEV_WRITE_MOUNTED, a device that is open for writing cannot be mounted.
    loop_ = OpenFd(device_, O_RDONLY);

    const std::string owner = std::to_string(kMediaRw) + ":" + std::to_string(kMediaRw);
    Arguments mkfs = {"mke2fs", "-q", "-text4", "-b4096", "-I256", "-Eroot_owner=" + owner};
    mkfs.insert(mkfs.end(), mkfs_options.begin(), mkfs_options.end());
    mkfs.push_back(device_);
    const Finished formatted = RunProgram(mkfs);
    ASSERT_EQ(formatted.status, 0) << formatted.err;
    const std::string options = "errors=remount-ro,noinit_itable," + mount_options;
    ASSERT_EQ(Outcome(mount(device_.c_str(), path.c_str(), "ext4", MS_NOATIME, options.c_str())),
              "ok");
}

void Disk::LimitSize(uint64_t bytes) const {
    const As root(kRoot);
    loop_info64 info = {};
    ASSERT_EQ(Outcome(ioctl(loop_.get(), LOOP_GET_STATUS64, &info)), "ok");
    info.lo_sizelimit = bytes;
    ASSERT_EQ(Outcome(ioctl(loop_.get(), LOOP_SET_STATUS64, &info)), "ok");
}

void Disk::PullOut() const {
    // Less than a block. With no sector at all, the kernel would not check where a request goes.
    LimitSize(512);
}

void Disk::PutBack() const {
    LimitSize(0);
}

bool Disk::InUse() const {
    return Open(device_, O_RDONLY | O_EXCL) != "ok";
}

}  // namespace android::sdcardfs::vts
