// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include <android-base/unique_fd.h>

namespace android::sdcardfs::vts {

using Arguments = std::vector<std::string>;

// Polls until `condition` holds, for a minute at most.
[[nodiscard]] bool WaitUntil(const std::function<bool()>& condition);

// Runs body(0) to body(count - 1) at once, each on its own thread, and waits for them.
void InParallel(int count, const std::function<void(int)>& body);

// `count` times $SDCARDFS_EXT_TEST_SCALE.
int Scaled(int count);
// $SDCARDFS_EXT_TEST_SEED, or 1.
unsigned int Seed();

// The file of that name beside the test binary, or else just the name.
std::string BesideTest(const std::string& name);

struct Finished {
    int status;  // As a shell gives it
    std::string out;
    std::string err;
};

// A program from beside the test binary or from PATH. It is killed if it outlives this object.
class Process {
  public:
    explicit Process(Arguments command, uid_t uid = 0);
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    ~Process();

    pid_t pid() const { return pid_; }
    // What it, and any process that it left behind, has written so far.
    std::string out() const;
    std::string err() const;

    bool Running();
    // Fails the test and kills the process if it does not end.
    Finished Wait();

  private:
    base::unique_fd out_;
    base::unique_fd err_;
    pid_t pid_;
    int status_ = -1;
};

Finished RunProgram(const Arguments& command, uid_t uid = 0);

// The test is a subreaper, so these include daemons. Zombies count.
std::vector<pid_t> Children(pid_t parent = getpid());

// Waits for every child to end, and returns the highest status. Fails the test and kills them if
// they do not end.
int ReapChildren();

// Calls `body` while every thread of `pid` is stopped. Returns false if it had to let the process
// continue for `body` to return.
[[nodiscard]] bool WhileStopped(pid_t pid, const std::function<void()>& body);

// A JSON object's values as text, by dotted path. Fails the test if `text` is not one.
using Fields = std::map<std::string, std::string>;
Fields ParseJson(const std::string& text);

}  // namespace android::sdcardfs::vts
