// SPDX-License-Identifier: Apache-2.0

#include "control/refusal_log.h"

#include <gtest/gtest.h>

#include "control/reports.h"
#include "tiers/audit_log.h"
#include "util/control_socket.h"

namespace android::sdcardfs {
namespace {

class RefusalLogTest : public testing::Test {
  protected:
    void Happen(uid_t uid, const std::string& path, int error = EACCES) {
        audit_.Record({.opcode = FUSE_OPEN, .uid = uid, .error = error, .path = path});
    }

    AuditLog audit_;
    RefusalLog log_{audit_.Listen({}, extfuse::Recorded::kRefusals)};
};

TEST_F(RefusalLogTest, AsksNothingOfAllowedOperations) {
    EXPECT_FALSE(audit_.active());
    Happen(10001, "/allowed", 0);
    Happen(10001, "/refused");
    EXPECT_FALSE(audit_.active());
    EXPECT_EQ(log_.Read().refusals.size(), 1U);
}

TEST_F(RefusalLogTest, OneAppCannotPushOutAnothersRefusals) {
    for (int i = 0; i < 3; i++) Happen(10001, "/save");
    for (int i = 0; i < 5000; i++) Happen(10002, "/" + std::to_string(i));
    const RefusalLog::Record record = log_.Read();
    ASSERT_EQ(record.refusals.size(), 1 + RefusalLog::kMaxPerUid);
    EXPECT_EQ(record.refusals[0].event.path, "/save");
    EXPECT_EQ(record.refusals[0].count, 3U);
    EXPECT_GT(record.dropped, 0U);
}

TEST_F(RefusalLogTest, AFullRecordFitsInOneMessage) {
    for (uid_t uid = 0; uid < 200; uid++) Happen(1'010'000 + uid, std::string(4000, 'x'));
    const Json::Value report = RefusalsReport(log_.Read());
    EXPECT_EQ(report["refusals"].size(), RefusalLog::kMaxRefusals);
    EXPECT_LT(ToJson(report).size(), kMaxMessageSize);
}

}  // namespace
}  // namespace android::sdcardfs
