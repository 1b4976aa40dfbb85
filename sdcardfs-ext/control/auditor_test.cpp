// SPDX-License-Identifier: Apache-2.0

#include "control/auditor.h"

#include <sys/resource.h>
#include <unistd.h>

#include <gtest/gtest.h>

#include "testing/scratch.h"
#include "tiers/audit_log.h"

namespace android::sdcardfs {
namespace {

class AuditedChecker final : public AccessChecker {
  public:
    ErrnoOr<Tag> TagOf(NodeId) const override { return Tag(); }
    ErrnoOr<Tag> Check(const Operation&, NodeId) override { return Tag(); }
    ErrnoOr<Tag> CheckName(const Operation&, NodeId, const char*) override { return Tag(); }
    void Note(const Request&, uint32_t, NodeId) override {}
    ErrnoOr<std::shared_ptr<EventSource>> Audit(std::optional<uid_t> uid,
                                                extfuse::Recorded recorded) override {
        return std::shared_ptr<EventSource>(log_.Listen(uid, recorded));
    }

  private:
    AuditLog log_;
};

[[noreturn]] void AuditWithNoRoomForAThread() {
    constexpr uid_t kNobody = 9999;
    const rlimit none = {0, 0};
    // The limit does not hold for root.
    if ((getuid() == 0 && setuid(kNobody) != 0) || setrlimit(RLIMIT_NPROC, &none) != 0) _exit(1);

    AuditedChecker checker;
    std::string error;
    // More often than audits may run at once: a failure must give its place back.
    for (int i = 0; i < 20; i++) error = ErrorOf(StartAuditor(&checker, {}, STDERR_FILENO));
    fputs(error.c_str(), stderr);
    _exit(0);
}

TEST(AuditorDeathTest, NoRoomForAThreadIsAnErrorForTheClient) {
    EXPECT_EXIT(AuditWithNoRoomForAThread(), testing::ExitedWithCode(0), "cannot start an audit");
}

}  // namespace
}  // namespace android::sdcardfs
