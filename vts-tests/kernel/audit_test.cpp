// SPDX-License-Identifier: Apache-2.0

// The audit descriptor, and the tracepoints.

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <climits>

#include <android-base/file.h>
#include <android-base/stringprintf.h>

#include "fixture.h"

namespace android::extfuse {
namespace {

class AuditTest : public KernelTest {
  protected:
    void SetUp() override {
        ASSERT_NO_FATAL_FAILURE(KernelTest::SetUp());
        MountGated();
    }

    AuditStream Audit(std::optional<uid_t> uid = {}) { return binding_->Audit(uid).value(); }

    static bool IsReadable(const AuditStream& stream) {
        pollfd fd = {stream.fd().get(), POLLIN, 0};
        return poll(&fd, 1, 0) == 1;
    }

    static std::vector<Event> Drain(AuditStream& stream) {
        std::vector<Event> events;
        while (IsReadable(stream)) std::ranges::move(stream.Take(), std::back_inserter(events));
        return events;
    }

    static bool Has(const std::vector<Event>& events, uid_t uid, fuse_opcode opcode,
                    const std::string& path, int error = 0) {
        return std::ranges::any_of(events, [&](const Event& event) {
            return event.uid == uid && event.opcode == opcode && event.path == path &&
                   event.error == error && event.pid == getpid();
        });
    }
};

TEST_F(AuditTest, RecordsWhatTheServerNeverSees) {
    ASSERT_EQ(Stat("alice/file"), 0);
    ASSERT_EQ(Stat("dir"), 0);
    const int requests = server_->requests();
    AuditStream stream = Audit();
    EXPECT_FALSE(IsReadable(stream));

    As(kAlice, [&] {
        const unique_fd file = Open("alice/file", O_RDWR);
        struct stat st = {};
        char byte = 0;
        EXPECT_EQ(read(file, &byte, 1), 1);
        EXPECT_EQ(write(file, &byte, 1), 1);
        EXPECT_EQ(fstat(file, &st), 0);
        EXPECT_EQ(fsync(file), 0);
        return 0;
    });
    ASSERT_EQ(StatAs(kBob, "alice/file"), EACCES);
    ASSERT_EQ(StatAs(kBob, "dir/secret"), ENOENT);

    const std::vector<Event> events = Drain(stream);
    for (const fuse_opcode opcode :
         {FUSE_LOOKUP, FUSE_OPEN, FUSE_READ, FUSE_WRITE, FUSE_GETATTR, FUSE_FSYNC, FUSE_RELEASE}) {
        EXPECT_TRUE(Has(events, kAlice, opcode, "/alice/file")) << opcode;
    }
    EXPECT_TRUE(Has(events, kBob, FUSE_LOOKUP, "/alice", EACCES));
    EXPECT_TRUE(Has(events, kBob, FUSE_LOOKUP, "/dir/secret", ENOENT));
    EXPECT_EQ(server_->requests(), requests);
}

TEST_F(AuditTest, RecordsTheServersVerdict) {
    AuditStream stream = Audit();
    server_->SetAnswer({EDOM, ""});
    ASSERT_EQ(StatAs(kBob, "askgate"), EDOM);
    EXPECT_TRUE(Has(Drain(stream), kBob, FUSE_LOOKUP, "/askgate", EDOM));
}

TEST_F(AuditTest, CanRecordOnlyRefusals) {
    AuditStream refusals = binding_->Audit({}, Recorded::kRefusals).value();
    for (const bool beside_a_full_one : {true, false}) {
        const auto full = beside_a_full_one ? std::optional(Audit()) : std::nullopt;
        ASSERT_EQ(StatAs(kAlice, "alice/file"), 0);
        EXPECT_FALSE(IsReadable(refusals));
        EXPECT_TRUE(!full || IsReadable(*full));
        ASSERT_EQ(StatAs(kBob, "alice/file"), EACCES);
        EXPECT_TRUE(Has(Drain(refusals), kBob, FUSE_LOOKUP, "/alice", EACCES));
    }
}

TEST_F(AuditTest, EachDescriptorHasItsOwnFilter) {
    AuditStream bobs = Audit(kBob);
    AuditStream everyones = Audit();
    ASSERT_EQ(StatAs(kAlice, "file"), 0);
    EXPECT_FALSE(IsReadable(bobs));
    ASSERT_EQ(StatAs(kBob, "file"), 0);

    EXPECT_TRUE(Has(Drain(bobs), kBob, FUSE_LOOKUP, "/file"));
    const std::vector<Event> events = Drain(everyones);
    EXPECT_TRUE(Has(events, kAlice, FUSE_LOOKUP, "/file"));
    EXPECT_TRUE(Has(events, kBob, FUSE_LOOKUP, "/file"));

    extfuse_audit padded = {kBob, EXTFUSE_AUDIT_REFUSALS << 1};
    EXPECT_EQ(ErrnoOf(ioctl(server_->device(), EXTFUSE_IOC_AUDIT, &padded)), EINVAL);
}

TEST_F(AuditTest, CountsEveryEventThatItDrops) {
    const std::string name(NAME_MAX, 'x');
    WriteLower(name);
    const unique_fd file = Open(name);
    AuditStream stream = Audit();

    // Twice what the queue holds.
    constexpr uint64_t kReads = 1800;
    char byte = 0;
    for (uint64_t i = 0; i < kReads; i++) ASSERT_EQ(pread(file, &byte, 1, 0), 1);

    uint64_t recorded = 0;
    uint64_t dropped = 0;
    for (const Event& event : Drain(stream)) {
        recorded += event.opcode == FUSE_READ && event.path == "/" + name;
        dropped += event.dropped;
    }
    EXPECT_GT(recorded, 0U);
    EXPECT_GT(dropped, 0U);
    EXPECT_EQ(recorded + dropped, kReads);
}

TEST_F(AuditTest, ShortReadsLoseNothing) {
    const unique_fd file = Open("file");
    const AuditStream stream = Audit();
    ASSERT_EQ(fsync(file), 0);

    std::string bytes;
    char byte = 0;
    while (read(stream.fd().get(), &byte, 1) == 1) bytes += byte;
    EXPECT_EQ(errno, EAGAIN);
    ASSERT_GE(bytes.size(), sizeof(extfuse_event));
    EXPECT_EQ(bytes.substr(sizeof(extfuse_event)), "/file");
}

TEST_F(AuditTest, DescriptorsComeAndGoUnderLoadAndOutliveTheConnection) {
    std::atomic<bool> done = false;
    std::thread walker([&] {
        while (!done) EXPECT_EQ(TryOpen("dir/file"), 0);
    });
    for (int i = 0; i < 5; i++) {
        const AuditStream stream = Audit();
        EXPECT_TRUE(Eventually([&] { return IsReadable(stream); }));
    }
    done = true;
    walker.join();

    AuditStream stream = Audit();
    ASSERT_EQ(Stat("file"), 0);
    server_.reset();
    EXPECT_EQ(ErrnoOf(umount2(lower_.c_str(), MNT_EXPIRE)), EAGAIN) << "EBUSY if it is in use";
    EXPECT_TRUE(Has(Drain(stream), 0, FUSE_LOOKUP, "/file"));
}

TEST_F(AuditTest, TracepointsShowWhereEachOperationEnded) {
    // An instance of its own leaves any other tracing undisturbed.
    const std::string instance = "/sys/kernel/tracing/instances/extfuse_test";
    ASSERT_EQ(ErrnoOf(mkdir(instance.c_str(), 0700)), 0);
    EXPECT_TRUE(base::WriteStringToFile("1", instance + "/events/extfuse/enable"));
    EXPECT_EQ(Read("alice/file"), kContents);
    EXPECT_EQ(StatAs(kBob, "alice/file"), EACCES);
    EXPECT_EQ(StatAs(kBob, "askgate"), 0);
    std::string trace;
    EXPECT_TRUE(base::ReadFileToString(instance + "/trace", &trace));
    EXPECT_EQ(ErrnoOf(rmdir(instance.c_str())), 0);

    struct stat st = {};
    ASSERT_EQ(Stat(".", &st), 0);
    const auto expect = [&](const char* event, uint32_t opcode, uint64_t node, const char* rest) {
        const std::string line =
                base::StringPrintf("extfuse_%s: connection=%u opcode=%u nodeid=%" PRIu64 "%s\n",
                                   event, minor(st.st_dev), opcode, node, rest);
        EXPECT_NE(trace.find(line), std::string::npos) << line << trace;
    };
    const uint64_t file = server_->NodeOf("alice/file");
    expect("request", FUSE_LOOKUP, FUSE_ROOT_ID, " uid=0 flags=0x0 tag=0:0x0 result=0");
    expect("request", FUSE_OPEN, file, " uid=0 flags=0x44 tag=1:0x2711 result=2");
    expect("file", FUSE_READ, file, "");
    // By name, although it is cached.
    expect("gate", FUSE_LOOKUP, FUSE_ROOT_ID, " uid=10002 flags=0x10 tag=1:0x2711 result=-13");
    expect("ask", _IOC_NR(EXTFUSE_ASK_GATE), FUSE_ROOT_ID, "");
}

TEST_F(AuditTest, LogHasOneEventForEachChosenOperation) {
    ASSERT_EQ(Stat("dir/file"), 0);
    constexpr uint64_t kOpcodes = 1U << FUSE_OPEN | 1U << FUSE_READ | 1U << FUSE_GETATTR;
    AuditStream log = binding_->Log(kAlice, kOpcodes, EXTFUSE_LOG_MIN).value();

    const auto use = [&] {
        char byte;
        return ErrnoOf(read(Open("dir/file").get(), &byte, 1)) ?: Stat("dir");
    };
    ASSERT_EQ(As(kAlice, use), 0);
    ASSERT_EQ(As(kBob, use), 0);
    const std::vector<Event> events = Drain(log);
    EXPECT_EQ(events.size(), 3U);
    EXPECT_TRUE(Has(events, kAlice, FUSE_OPEN, "/dir/file"));
    EXPECT_TRUE(Has(events, kAlice, FUSE_READ, "/dir/file"));
    EXPECT_TRUE(Has(events, kAlice, FUSE_GETATTR, "/dir"));
}

TEST_F(AuditTest, LogFollowsARenameOfAnOpenFile) {
    const unique_fd link = programs().Register("offered");
    server_.emplace(lower_);
    MountWith({.programs = TEST_OFFERED_OPS, .root_fd = server_->source()});
    AuditStream log = binding_->Log({}, 1U << FUSE_READ, EXTFUSE_LOG_MIN).value();
    const unique_fd file = Open("dir/file");

    char byte;
    ASSERT_EQ(read(file.get(), &byte, 1), 1);
    ASSERT_EQ(ErrnoOf(renameat(root(), "dir", root(), "moved")), 0);
    ASSERT_EQ(read(file.get(), &byte, 1), 1);
    EXPECT_TRUE(Has(Drain(log), 0, FUSE_READ, "/moved/file"));
}

TEST_F(AuditTest, LogRefusesWhatItCannotDo) {
    EXPECT_EQ(ErrnoOf(binding_->Log({}, 0, EXTFUSE_LOG_MIN)), EINVAL);
    EXPECT_EQ(ErrnoOf(binding_->Log({}, 1U << FUSE_RENAME, EXTFUSE_LOG_MIN)), EINVAL);
    EXPECT_EQ(ErrnoOf(binding_->Log({}, EXTFUSE_LOGGABLE, EXTFUSE_LOG_MIN - 1)), EINVAL);
    EXPECT_EQ(ErrnoOf(binding_->Log({}, EXTFUSE_LOGGABLE, EXTFUSE_LOG_MAX + 1)), EINVAL);
}

}  // namespace
}  // namespace android::extfuse
