// SPDX-License-Identifier: Apache-2.0

#include "support/process.h"

#include <linux/memfd.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>

#include <android-base/file.h>
#include <android-base/parseint.h>
#include <android-base/strings.h>
#include <gtest/gtest.h>
#include <json/reader.h>

#include "support/caller.h"
#include "support/calls.h"

namespace android::sdcardfs::vts {
namespace {

using namespace std::chrono_literals;

unsigned int NumberFromEnvironment(const char* name) {
    unsigned int number = 1;
    const char* text = getenv(name);
    if (text != nullptr && (!base::ParseUint(text, &number) || number == 0)) {
        ADD_FAILURE() << name << " must be a positive number, not '" << text << "'";
    }
    return number;
}

unique_fd NewOutput() {
    unique_fd fd(static_cast<int>(syscall(__NR_memfd_create, "output", MFD_CLOEXEC)));
    EXPECT_EQ(Outcome(fcntl(fd.get(), F_SETFL, O_APPEND)), "ok");
    return fd;
}

int ShellStatus(int status) {
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

// The fields of a task's stat file after its name: the state, the parent and so on.
std::vector<std::string> TaskFields(const std::string& directory) {
    const std::string text = Read(directory + "/stat");
    const size_t name_end = text.rfind(") ");
    if (name_end == std::string::npos) return {"", ""};
    return base::Split(text.substr(name_end + 2), " ");
}

bool IsStopped(pid_t pid) {
    const std::string tasks = "/proc/" + std::to_string(pid) + "/task/";
    for (const std::string& task : base::Split(List(tasks), " ")) {
        if (TaskFields(tasks + task)[0] != "T") return false;
    }
    return true;
}

void Flatten(const Json::Value& object, const std::string& prefix, Fields* fields) {
    for (const std::string& name : object.getMemberNames()) {
        const Json::Value& value = object[name];
        if (value.isObject()) {
            Flatten(value, prefix + name + ".", fields);
        } else {
            (*fields)[prefix + name] = value.isArray() ? value.toStyledString() : value.asString();
        }
    }
}

}  // namespace

bool WaitUntil(const std::function<bool()>& condition) {
    const auto deadline = std::chrono::steady_clock::now() + 60s;
    while (!condition()) {
        if (std::chrono::steady_clock::now() > deadline) return false;
        std::this_thread::sleep_for(5ms);
    }
    return true;
}

void InParallel(int count, const std::function<void(int)>& body) {
    std::vector<std::thread> threads;
    threads.reserve(count);
    for (int i = 0; i < count; i++) threads.emplace_back(body, i);
    for (std::thread& thread : threads) thread.join();
}

int Scaled(int count) {
    return count * static_cast<int>(NumberFromEnvironment("SDCARDFS_EXT_TEST_SCALE"));
}

unsigned int Seed() {
    return NumberFromEnvironment("SDCARDFS_EXT_TEST_SEED");
}

std::string BesideTest(const std::string& name) {
    const std::string path = base::GetExecutableDirectory() + "/" + name;
    return Access(path, F_OK) == "ok" ? path : name;
}

Process::Process(Arguments command, uid_t uid) : out_(NewOutput()), err_(NewOutput()) {
    const As root(kRoot);
    command[0] = BesideTest(command[0]);
    std::vector<char*> argv;
    for (std::string& argument : command) argv.push_back(argument.data());
    argv.push_back(nullptr);

    pid_ = fork();
    if (pid_ == 0) {
        if (dup2(out_.get(), STDOUT_FILENO) >= 0 && dup2(err_.get(), STDERR_FILENO) >= 0 &&
            Become(uid, uid, {})) {
            execvp(argv[0], argv.data());
        }
        perror(argv[0]);
        _exit(127);
    }
    if (pid_ < 0) {
        ADD_FAILURE() << "fork: " << Outcome(pid_);
        status_ = 127;
    }
}

Process::~Process() {
    if (!Running()) return;
    const As root(kRoot);
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
}

std::string Process::out() const {
    return Read(out_.get());
}

std::string Process::err() const {
    return Read(err_.get());
}

bool Process::Running() {
    if (status_ >= 0) return false;
    int status = 0;
    const pid_t ended = waitpid(pid_, &status, WNOHANG);
    if (ended != 0) status_ = ended == pid_ ? ShellStatus(status) : 127;
    return ended == 0;
}

Finished Process::Wait() {
    if (!WaitUntil([this] { return !Running(); })) {
        ADD_FAILURE() << "process " << pid_ << " did not end: " << err();
        const As root(kRoot);
        kill(pid_, SIGKILL);
        EXPECT_TRUE(WaitUntil([this] { return !Running(); }));
    }
    return {status_, out(), err()};
}

Finished RunProgram(const Arguments& command, uid_t uid) {
    return Process(command, uid).Wait();
}

std::vector<pid_t> Children(pid_t parent) {
    std::vector<pid_t> children;
    const std::string id = std::to_string(parent);
    for (const std::string& name : base::Split(List("/proc"), " ")) {
        pid_t pid = 0;
        if (base::ParseInt(name, &pid) && TaskFields("/proc/" + name)[1] == id) {
            children.push_back(pid);
        }
    }
    return children;
}

int ReapChildren() {
    int highest = 0;
    const auto none_left = [&] {
        for (siginfo_t ended = {};; ended = {}) {
            if (waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) != 0) return true;
            if (ended.si_pid == 0) return false;
            // One that is at work when the daemon ends is meant to be killed.
            const bool counts =
                    Read("/proc/" + std::to_string(ended.si_pid) + "/comm") != "fuse-notify\n";
            int status = 0;
            waitpid(ended.si_pid, &status, 0);
            if (counts) highest = std::max(highest, ShellStatus(status));
        }
    };
    if (!WaitUntil(none_left)) {
        ADD_FAILURE() << "a process is left";
        EXPECT_TRUE(WaitUntil([&] {
            for (const pid_t child : Children()) kill(child, SIGKILL);
            return none_left();
        }));
    }
    return highest;
}

bool WhileStopped(pid_t pid, const std::function<void()>& body) {
    const As root(kRoot);
    if (pid <= 0 || kill(pid, SIGSTOP) != 0) return false;
    EXPECT_TRUE(WaitUntil([pid] { return IsStopped(pid); }));

    std::atomic<bool> returned = false;
    bool in_time = false;
    std::thread watchdog([&] {
        in_time = WaitUntil([&] { return returned.load(); }) && IsStopped(pid);
        kill(pid, SIGCONT);
    });
    body();
    returned = true;
    watchdog.join();
    return in_time;
}

Fields ParseJson(const std::string& text) {
    Json::CharReaderBuilder builder;
    Json::CharReaderBuilder::strictMode(&builder.settings_);
    const std::unique_ptr<Json::CharReader> reader(builder.newCharReader());
    Json::Value value;
    std::string errors;
    Fields fields;
    if (reader->parse(text.data(), text.data() + text.size(), &value, &errors) &&
        value.isObject()) {
        Flatten(value, "", &fields);
    } else {
        ADD_FAILURE() << "not a JSON object: " << text << errors;
    }
    return fields;
}

}  // namespace android::sdcardfs::vts
