// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <stdint.h>

#include <string>
#include <vector>

#include <android-base/result.h>

// Replays a script that sdcardfs_perf/replay.py has made from an strace log. That file describes
// the format.
namespace android::fs_workload {

class Worker;

struct Script {
    struct Line {
        // Of the table in replay.cpp.
        size_t verb = 0;
        // Of the log.
        uint64_t number = 0;
        bool succeeded = true;
        uint64_t slot = 0;
        int64_t a = 0;
        int64_t b = 0;
        std::string path;
        std::string new_path;
    };

    // Puts `dir` before each path.
    static base::Result<Script> Load(const std::string& file, const std::string& dir);

    // What exists beforehand.
    std::vector<Line> tree;
    std::vector<Line> calls;
};

base::Result<void> PrepareReplay(Worker& w);
// A call that fails is no error, since the game's did too. Worker::Diverged() gets those that end
// otherwise than in the log.
base::Result<void> Replay(Worker& w);

}  // namespace android::fs_workload
