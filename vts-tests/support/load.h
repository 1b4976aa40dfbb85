// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <atomic>
#include <memory>
#include <thread>
#include <vector>

#include "support/volume.h"

namespace android::sdcardfs::vts {

// Several apps, each changing and reading files of its own at random and comparing every answer
// with what it has done, while trying for files that it may not have. A difference fails the test.
class Load {
  public:
    // Starts at once, on the volume's per-uid mount.
    explicit Load(const Volume& volume);
    Load(const Load&) = delete;
    Load& operator=(const Load&) = delete;
    ~Load();

    // Until every app has made `steps` more. Fails the test if one hangs.
    void AwaitSteps(int steps);
    void Pause() { paused_ = true; }
    void Resume() { paused_ = false; }

    // From now on an app's first error ends its work, and is no failure. Wrong data still is.
    void AllowErrors() { errors_allowed_ = true; }
    // Until every app has had that error.
    void AwaitErrors();

    // Stops, and compares each app's files in the mount and in the lower tree with its record.
    void Verify();

  private:
    class App;

    void Run(App* app);
    void Join();

    const Volume& volume_;
    std::vector<std::unique_ptr<App>> apps_;
    std::vector<std::thread> threads_;
    std::atomic<bool> paused_ = false;
    std::atomic<bool> stopping_ = false;
    std::atomic<bool> errors_allowed_ = false;
};

// Whether $SDCARDFS_EXT_TEST_FULL_SIZE asks for the sizes that take minutes.
bool FullSize();

}  // namespace android::sdcardfs::vts
