// SPDX-License-Identifier: GPL-2.0
// run_faults DEVICE FILE OTHER_DEVICE OTHER_FILE FAULT...
//
// Uses the faulty driver with each fault, and prints the first step that fails, the state of the
// mount and the log. A second mount must go on working, and the first must work when mounted again.

#define _GNU_SOURCE
#include <dirent.h>
#include <linux/loop.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/statfs.h>
#include <sys/wait.h>

#include "harness.h"
#include "volume.h"

#define STRING(number) #number
#define OPTIONS(memory) "driver=faulty,memory=" STRING(memory) ",budget="
#define QUICK OPTIONS(VOLUME_MEMORY_MIB) "1"
#define PATIENT OPTIONS(VOLUME_MEMORY_MIB) "3600"

// Every block holds kOld. Below kValid that is the file's data, and above it somebody else's.
enum { kOld = 0xee, kValid = 5000, kSize = 20000, kAppendAt = 30000 };

static struct Disk disk;
static int file = -1;

static void Format(const struct Disk* target, const char* fault) {
    struct Volume volume = {.size = kSize, .valid = kValid, .small = "contents"};

    strncpy(volume.fault, fault, sizeof(volume.fault) - 1);
    if (!strcmp(fault, "larger_than_device")) volume.size = 1ULL << 50;
    memset(target->bytes, kOld, target->size);
    memcpy(target->bytes, &volume, sizeof(volume));
    DropCache(target);
}

static int Mount(const char* options, unsigned long flags) {
    return mount(disk.device, "card", "ksfs", flags, options);
}

// Whether `fd` begins with `valid` old bytes and has zeros from there to `size`.
static bool Reads(int fd, size_t valid, size_t size) {
    static unsigned char data[kAppendAt];

    errno = posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    if (pread(fd, data, size, 0) != (ssize_t)size) return false;
    for (size_t i = 0; i < size; i++) {
        if (data[i] != (i < valid ? kOld : 0)) return false;
    }
    return true;
}

static bool ReadsDirectly(void) {
    static unsigned char data[8192] __attribute__((aligned(4096)));
    int fd = open("card/file", O_RDONLY | O_DIRECT);
    bool good = pread(fd, data, 4096, 0) == 4096 && data[4095] == kOld &&
                pread(fd, data, 8192, 0) == 8192 && data[kValid - 1] == kOld && !data[kValid];

    close(fd);
    return good;
}

static bool Lists(void) {
    DIR* dir = opendir("card");
    int count = 0;

    while (dir && count < 10 && readdir(dir)) count++;
    int error = errno;
    if (dir) closedir(dir);
    errno = error;
    return count == 3 && !error;
}

static bool Uses(const char* path, int flags, bool (*use)(int)) {
    int fd = open(path, flags, 0666);
    bool good = fd >= 0 && (!use || use(fd));

    if (fd >= 0) close(fd);
    return good;
}

static bool ReadsSmall(int fd) {
    char data[16];
    return read(fd, data, sizeof(data)) == 8 && !memcmp(data, "contents", 8);
}

static bool WritesSmall(int fd) {
    return pwrite(fd, "C", 1, 0) == 1 && !fsync(fd) &&
           !memcmp(((struct Volume*)disk.bytes)->small, "Contents", 8);
}

#define STEP(name, condition) \
    if (errno = 0, !(condition)) return name

// Returns the step that failed.
static const char* Work(void) {
    struct statfs totals;
    char target[8];
    off_t end;
    int held;

    STEP("statfs", !statfs("card", &totals));
    STEP("list", Lists());
    STEP("open", (file = open("card/file", O_RDWR)) >= 0);
    STEP("read", Reads(file, kValid, kSize));
    STEP("read_directly", ReadsDirectly());
    STEP("readlink", readlink("card/link", target, sizeof(target)) == 4);
    STEP("read_small", Uses("card/small", O_RDONLY, ReadsSmall));
    STEP("write_small", Uses("card/small", O_RDWR, WritesSmall));
    end = lseek(file, 0, SEEK_END);
    STEP("write", pwrite(file, "x", 1, end + kAppendAt - kSize) == 1);
    STEP("fsync", !fsync(file) && ((struct Volume*)disk.bytes)->valid == kAppendAt + 1);
    STEP("read_gap", Reads(file, kValid, kAppendAt));
    STEP("truncate", !ftruncate(file, 100) && !ftruncate(file, kSize) && Reads(file, 100, kSize));
    STEP("write_again", pwrite(file, "x", 1, kSize) == 1 && !fsync(file));
    STEP("read_again", Reads(file, 100, kSize));
    STEP("descend", access("card/dir/dir", F_OK) && errno == ENOENT);
    STEP("create", Uses("card/new", O_CREAT | O_WRONLY, NULL));
    STEP("link", !link("card/file", "card/second"));
    // Other spellings must not keep the node from being forgotten.
    STEP("spell", !access("card/NEW", F_OK) && (held = open("card/New", O_RDONLY)) >= 0);
    bool unlinked = !unlink("card/new");
    close(held);
    if (!unlinked) return "unlink";
    return NULL;
}

static const char* State(void) {
    struct statfs totals;
    struct stat status;
    char byte;

    if (!statfs("card", &totals)) return "alive";
    CHECK(errno == EIO && stat("card", &status) && errno == EIO);
    CHECK(open("card/file", O_RDONLY) < 0 && errno == EIO);
    CHECK(file < 0 || (pread(file, &byte, 1, 0) < 0 && pwrite(file, "x", 1, 0) < 0));
    return "failed";
}

static void Unmount(void) {
    if (file >= 0) close(file);
    file = -1;
    CHECK(!umount("card"));
}

static void RunFault(void) {
    if (Mount(QUICK, 0)) {
        printf(" mount %s unmounted", strerrorname_np(errno));
        return;
    }
    const char* step = Work();
    printf(" %s %s", step ? step : "none", step ? strerrorname_np(errno) : "0");
    printf(" %s", State());
    Unmount();
}

static int OpenFile(void) {
    return open("card/file", O_RDONLY) < 0 ? errno : 0;
}

static int StatVolumeForEver(void) {
    struct statfs totals;
    int root = open("card", O_PATH);

    while (!fstatfs(root, &totals)) usleep(1000);
    return errno;
}

static int MountPatiently(void) {
    return Mount(PATIENT, 0) ? errno : 0;
}

static int MountInUserNamespace(void) {
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS)) CHECK(!setuid(1000));
    return MountPatiently();
}

static pid_t Start(int (*action)(void)) {
    pid_t child = fork();
    CHECK(child >= 0);
    if (!child) _exit(action());
    return child;
}

static int Finish(pid_t child) {
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

// Until the child sleeps, or has spent a fifth of a second in the kernel, as only the loop does.
static pid_t AwaitStuck(pid_t child, bool asleep) {
    char path[32], state;
    unsigned long ticks;

    snprintf(path, sizeof(path), "/proc/%d/stat", child);
    do {
        usleep(10000);
        FILE* stat = fopen(path, "r");
        CHECK(stat && fscanf(stat, "%*d %*s %c %*d %*d %*d %*d %*d %*u %*u %*u %*u %*u %*u %lu",
                             &state, &ticks) == 2);
        fclose(stat);
        CHECK(state != 'Z');
    } while (asleep ? state != 'D' : ticks < 20);
    return child;
}

// With one CPU, this process runs only if the loop is preempted.
static void StopLoop(void) {
    Format(&disk, "loop");
    CHECK(!Mount(PATIENT, 0));
    pid_t looping = AwaitStuck(Start(OpenFile), false);
    pid_t waiting = AwaitStuck(Start(StatVolumeForEver), true);
    CHECK(!kill(waiting, SIGKILL) && Finish(waiting) == -SIGKILL);
    bool busy = umount2("card", MNT_FORCE);
    printf(" open %s failed", strerrorname_np(Finish(looping)));
    if (busy) Unmount();
}

static void KillMount(void) {
    Format(&disk, "loop_in_mount");
    pid_t looping = AwaitStuck(Start(MountPatiently), false);
    CHECK(!kill(looping, SIGKILL) && Finish(looping) == -SIGKILL);
    printf(" mount killed unmounted");
}

static bool DropsInodes(int fd) {
    return write(fd, "2", 1) == 1;
}

// Whoever frees memory does not wait for the driver.
static void Reclaim(void) {
    CHECK(!Mount(PATIENT, 0) && !access("card/file", F_OK));
    CHECK(Uses("/proc/sys/vm/drop_caches", O_WRONLY, DropsInodes));
    pid_t waiting = AwaitStuck(Start(StatVolumeForEver), true);
    bool busy = umount2("card", MNT_FORCE);
    printf(" statfs %s failed", strerrorname_np(Finish(waiting)));
    if (busy) Unmount();
}

static void ResizeDevice(const char* backing, off_t size) {
    int fd = open(disk.device, O_RDONLY);
    CHECK(!truncate(backing, size) && !ioctl(fd, LOOP_SET_CAPACITY));
    close(fd);
}

// As when the card is pulled out.
static void LoseDevice(const char* backing) {
    CHECK(!Mount(QUICK, 0) && (file = open("card/file", O_RDWR)) >= 0);
    CHECK(pwrite(file, "x", 1, 4096) == 1);
    ResizeDevice(backing, 0);
    CHECK(fsync(file));
    printf(" fsync %s", strerrorname_np(errno));
    printf(" %s", State());
    Unmount();
    ResizeDevice(backing, disk.size);
}

// The driver flushes, and keeps quiet about the error. The backing file's tmpfs is full.
static void LoseMetadata(void) {
    CHECK(!Mount(QUICK, 0) && !madvise(disk.bytes, 4096, MADV_REMOVE));
    int filler = open("filler", O_WRONLY | O_CREAT, 0666);
    CHECK(write(filler, "x", 1) == 1 && !close(filler));
    printf(" open %s", strerrorname_np(OpenFile()));
    CHECK(!unlink("filler"));
    printf(" %s", State());
    Unmount();
}

static int StoreInNewHole(void) {
    volatile char* bytes = mmap(NULL, kAppendAt, PROT_WRITE, MAP_SHARED, file, 0);

    CHECK(bytes != MAP_FAILED && !ftruncate(file, VOLUME_TROUBLE));
    bytes[VOLUME_TROUBLE - 1] = 1;
    CHECK(!ftruncate(file, kAppendAt));
    bytes[VOLUME_TROUBLE] = 1;
    return 0;
}

// The app gets the error, and not writeback.
static void FillVolume(void) {
    CHECK(!Mount(QUICK, 0) && (file = open("card/file", O_RDWR)) >= 0);
    printf(" store %s", Finish(Start(StoreInNewHole)) == -SIGBUS ? "SIGBUS" : "0");
    printf(" %s", fsync(file) ? "lost" : State());
    Unmount();
}

// A large change has more time, but not on a small device.
static void ResizeSlowly(const char* backing) {
    ResizeDevice(backing, 16LL << 30);
    CHECK(!Mount(QUICK, 0) && !truncate("card/file", 17LL << 30) && !truncate("card/file", 0));
    Unmount();
    ResizeDevice(backing, disk.size);
    CHECK(!Mount(QUICK, 0) && truncate("card/file", 17LL << 30));
    printf(" truncate %s", strerrorname_np(errno));
    printf(" %s", State());
    Unmount();
}

static void Remount(void) {
    CHECK(!Mount(QUICK, 0) && !Mount("", MS_REMOUNT | MS_RDONLY));
    // The driver answers with what its write gave.
    printf(" fsync %s", strerrorname_np(fsync(file = open("card", O_RDONLY)) ? errno : 0));
    CHECK(!Mount("", MS_REMOUNT) && !fsync(file) && !close(file));
    file = -1;
    printf(" %s", State());
    Unmount();
}

static void TryOptions(void) {
    static const char* const kBad[] = {"", "driver=faulty,fmask=1000", "driver=faulty,uid=x",
                                       "driver=faulty,budget=0", "driver=faulty,memory=4096"};
    struct stat status;

    for (size_t i = 0; i < sizeof(kBad) / sizeof(*kBad); i++) {
        CHECK(Mount(kBad[i], 0) && errno == EINVAL);
    }
    CHECK(Mount("driver=absent", 0) && errno == ENODEV);
    CHECK(Finish(Start(MountInUserNamespace)) == EPERM);
    CHECK(!Mount("driver=faulty,uid=7,gid=8,fmask=137,dmask=027", MS_RDONLY));
    CHECK(!stat("card/file", &status) && status.st_mode == (S_IFREG | 0640));
    CHECK(!stat("card", &status) && status.st_mode == (S_IFDIR | 0750));
    CHECK(status.st_uid == 7 && status.st_gid == 8);
    CHECK(Mount("uid=9", MS_REMOUNT | MS_RDONLY) && errno == EINVAL);
    CHECK(Mount("", MS_REMOUNT) && errno == EROFS);
    CHECK(open("card/file", O_WRONLY) < 0);
    printf(" write %s alive", strerrorname_np(errno));
    Unmount();
}

int main(int argc, char** argv) {
    CHECK(argc > 5 && !mkdir("card", 0777) && !mkdir("other", 0777));
    disk = OpenDisk(argv[1], argv[2]);
    struct Disk other = OpenDisk(argv[3], argv[4]);
    Format(&other, "");
    CHECK(!mount(other.device, "other", "ksfs", 0, PATIENT));
    int witness = open("other/file", O_RDONLY);

    for (char** fault = argv + 5; *fault; fault++) {
        struct statfs totals;

        printf("%s", *fault);
        fflush(stdout);
        Format(&disk, *fault);
        if (!strcmp(*fault, "stop_loop")) {
            StopLoop();
        } else if (!strcmp(*fault, "kill_mount")) {
            KillMount();
        } else if (!strcmp(*fault, "lose_device")) {
            LoseDevice(argv[2]);
        } else if (!strcmp(*fault, "loop_in_reclaim")) {
            Reclaim();
        } else if (!strcmp(*fault, "lose_metadata")) {
            LoseMetadata();
        } else if (!strcmp(*fault, "no_space")) {
            FillVolume();
        } else if (!strcmp(*fault, "remount")) {
            Remount();
        } else if (!strcmp(*fault, "slow_resize")) {
            ResizeSlowly(argv[2]);
        } else if (!strcmp(*fault, "options")) {
            TryOptions();
        } else {
            RunFault();
        }
        CHECK(!statfs("other", &totals) && Reads(witness, kValid, kSize));
        Format(&disk, "");
        CHECK(!Mount(PATIENT, 0) && (file = open("card/file", O_RDONLY)) >= 0);
        CHECK(Reads(file, kValid, kSize));
        Unmount();
        PrintLog(NULL);
    }
    close(witness);
    CHECK(!umount("other"));
}
