// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <memory>
#include <string>

#include "support/fixture.h"

namespace android::sdcardfs::vts {

// The uid that the model gives its files to.
constexpr uid_t kMediaProvider = 10200;

// For tests of covers. The model of MediaProvider's daemon serves the lower tree at user/0/emulated
// in the scratch directory, and our daemon is not running yet.
class StockFixture : public VolumeTest, public testing::WithParamInterface<Config> {
  protected:
    void SetUp() override;
    void TearDown() override;
    // For what must be there before the model starts.
    virtual void Prepare() {}

    static const std::string& tier() { return GetParam().tier; }

    // Covers these folders, with no grants file unless `options` name one.
    Finished LaunchCovers(const std::string& folders, const Arguments& options = {});
    // The caller must return if Stopped().
    void Cover(const std::string& folders, const Arguments& options = {});

    // A path of user 0, as apps reach it.
    std::string Storage(const std::string& path) const;
    // Whether our mount serves that path.
    bool IsCovered(const std::string& path) const;
    // See perf/mediaprovider-model/README.md for the classes.
    void Classify(uid_t uid, const std::string& kind) const;
    pid_t ModelPid() const { return model_->pid(); }

  private:
    std::unique_ptr<Process> model_;
};

}  // namespace android::sdcardfs::vts
