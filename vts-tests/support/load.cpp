// SPDX-License-Identifier: Apache-2.0

#include "support/load.h"

#include <linux/fs.h>
#include <sys/mount.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <random>

#include <android-base/strings.h>
#include <gtest/gtest.h>

#include "support/caller.h"
#include "support/calls.h"

namespace android::sdcardfs::vts {
namespace {

constexpr char kSecret[] = "0/Android/data/com.example.reader/secret";
constexpr int kNames = 6;
// Longer than any errno's name, so that a result that is data cannot be taken for an error.
constexpr size_t kMinSize = 100;
constexpr size_t kMaxWrite = 9000;

bool IsError(const std::string& outcome) {
    return (outcome.starts_with('E') && outcome.size() < kMinSize) || outcome == "short write";
}

std::string Brief(const std::string& outcome) {
    return outcome.size() < kMinSize ? outcome : std::to_string(outcome.size()) + " bytes";
}

}  // namespace

// A change that is applied twice shows: as EEXIST or ENOENT, as a longer file, or as an exchange
// that is undone.
class Load::App {
  public:
    App(const Load& load, uid_t app, const std::string& home)
        : uid(app),
          load_(load),
          home_(load.volume_.Mounted(home) + "/"),
          lower_home_(load.volume_.Lower(home) + "/"),
          random_(Seed() * 100000 + app),
          held_data_(Data()) {
        for (const char* dir : {"/a", "/b"}) load.volume_.PutDirectory(home + dir);
        load.volume_.Put(home + "/held", held_data_);
        const As caller(uid);
        held_ = OpenFd(home_ + "held", O_RDWR);
        EXPECT_EQ(Outcome(held_.get()), "ok");
    }

    // False if the app cannot go on.
    bool Step() {
        const std::string name = Name();
        switch (Below(10)) {
            case 0:
                return UseHeldFile();
            case 1:
                return ToggleDirectory();
            case 2:
                return CheckListing(home_, name.substr(0, 2));
            case 3:
                return Trespass();
            default:
                return files_.contains(name) ? UseFile(name) : Create(name);
        }
    }

    void Verify() {
        for (const std::string& top : {home_, lower_home_}) {
            const As caller(top == home_ ? uid : kRoot);
            for (const char* dir : {"a/", "b/"}) CheckListing(top, dir);
            for (const auto& [name, data] : files_) Check("read", name, Read(top + name), data);
            Check("read", "held", Read(top + "held"), held_data_);
            Check("stat", "~dir", Stat(top + "~dir"), has_directory_ ? "ok" : "ENOENT");
        }
    }

    const uid_t uid;
    std::atomic<int> steps = 0;
    std::atomic<bool> ended = false;

  private:
    size_t Below(size_t limit) { return random_() % limit; }
    // The bpf tier leaves changes to the daemon only for a name that is not plain.
    std::string Name() { return (Below(2) == 0 ? "a/~f" : "b/f") + std::to_string(Below(kNames)); }
    std::string Data() { return Pattern(kMinSize + Below(kMaxWrite), random_()); }

    bool Check(const char* call, const std::string& name, const std::string& outcome,
               const std::string& expected = "ok") const {
        if (outcome == expected) return true;
        if (!IsError(outcome) || !load_.errors_allowed_) {
            ADD_FAILURE() << "uid " << uid << ", step " << steps << ": " << call << " " << name
                          << " gave " << Brief(outcome) << " and not the expected "
                          << Brief(expected);
        }
        return false;
    }

    bool Create(const std::string& name) {
        const unique_fd fd = OpenFd(home_ + name, O_WRONLY | O_CREAT | O_EXCL);
        return Check("create", name, Outcome(fd.get())) &&
               Check("write", name, WriteAt(fd.get(), files_[name] = Data(), 0));
    }

    bool UseFile(const std::string& name) {
        std::string& data = files_[name];
        switch (Below(8)) {
            case 0:
                files_.erase(name);
                return Check("unlink", name, Unlink(home_ + name));
            case 1:
                data.resize(kMinSize + Below(data.size()));
                return Check("truncate", name,
                             Truncate(home_ + name, static_cast<off_t>(data.size())));
            case 2:
            case 3: {
                const std::string more = Data();
                data += more;
                return Check("append", name, Append(home_ + name, more));
            }
            case 4:
                return Check("read", name, Read(home_ + name), data);
            default:
                return Move(name, Name());
        }
    }

    bool Move(const std::string& from, const std::string& to) {
        if (from == to) return true;
        const bool exists = files_.contains(to);
        const bool with_flag = Below(3) != 0;
        std::swap(files_[from], files_[to]);
        if (exists && with_flag) {
            return Check("exchange", from, Rename(home_ + from, home_ + to, RENAME_EXCHANGE)) &&
                   Check("read exchanged", to, Read(home_ + to), files_[to]);
        }
        files_.erase(from);
        const unsigned int flags = with_flag ? RENAME_NOREPLACE : 0;
        return Check("rename", from, Rename(home_ + from, home_ + to, flags));
    }

    bool UseHeldFile() {
        const std::string data = Data();
        const size_t offset = Below(std::min(held_data_.size(), 4 * kMaxWrite));
        held_data_.replace(offset, data.size(), data);
        return Check("write", "held", WriteAt(held_.get(), data, static_cast<off_t>(offset))) &&
               Check("read", "held", Read(held_.get()), held_data_);
    }

    bool ToggleDirectory() {
        has_directory_ = !has_directory_;
        return has_directory_ ? Check("mkdir", "~dir", Mkdir(home_ + "~dir"))
                              : Check("rmdir", "~dir", Rmdir(home_ + "~dir"));
    }

    bool CheckListing(const std::string& top, const std::string& dir) const {
        std::vector<std::string> names;
        for (const auto& [name, data] : files_) {
            if (name.starts_with(dir)) names.push_back(name.substr(dir.size()));
        }
        return Check("list", dir, List(top + dir), base::Join(names, ' '));
    }

    bool Trespass() const {
        const std::string secret = load_.volume_.Mounted(kSecret);
        return Check("read", kSecret, Read(secret), "ENOENT") &&
               Check("unlink", kSecret, Unlink(secret), "ENOENT");
    }

    const Load& load_;
    const std::string home_;
    const std::string lower_home_;
    std::mt19937 random_;
    std::map<std::string, std::string> files_;
    std::string held_data_;
    unique_fd held_;
    bool has_directory_ = false;
};

bool FullSize() {
    return getenv("SDCARDFS_EXT_TEST_FULL_SIZE") != nullptr;
}

Load::Load(const Volume& volume) : volume_(volume) {
    volume.Put(kSecret, "secret");
    // Two threads of one uid, and each kind of right.
    for (const auto& [uid, home] : {std::pair{kGame, "0/Android/data/com.example.game"},
                                    {kGame, "0/Android/obb/com.example.addon"},
                                    {kOther, "0/Android/media/com.example.other"},
                                    {kWriter, "0/Download/load"}}) {
        apps_.push_back(std::make_unique<App>(*this, uid, home));
    }
    for (const auto& app : apps_) threads_.emplace_back(&Load::Run, this, app.get());
}

Load::~Load() {
    Join();
}

void Load::Run(App* app) {
    const As caller(app->uid);
    while (!stopping_) {
        if (paused_) {
            usleep(5000);
        } else if (app->Step()) {
            app->steps++;
        } else {
            break;
        }
    }
    app->ended = true;
}

void Load::AwaitSteps(int steps) {
    std::vector<int> goals;
    for (const auto& app : apps_) goals.push_back(app->steps + steps);
    for (size_t i = 0; i < apps_.size(); i++) {
        const App& app = *apps_[i];
        ASSERT_TRUE(WaitUntil([&] { return app.steps >= goals[i] || app.ended; }))
                << "uid " << app.uid << " hangs";
    }
}

void Load::AwaitErrors() {
    for (const auto& app : apps_) {
        ASSERT_TRUE(WaitUntil([&] { return app->ended.load(); }))
                << "uid " << app->uid << " has had no error after " << app->steps << " steps";
    }
}

void Load::Join() {
    stopping_ = true;
    const auto ended = [](const auto& app) { return app->ended.load(); };
    if (!WaitUntil([&] { return std::ranges::all_of(apps_, ended); })) {
        ADD_FAILURE() << "an app hangs";
        // Only an abort of the connection ends its call.
        umount2(volume_.Mounted().c_str(), MNT_FORCE);
    }
    for (std::thread& thread : threads_) thread.join();
    threads_.clear();
}

void Load::Verify() {
    Join();
    if (testing::Test::HasFailure()) return;
    for (const auto& app : apps_) app->Verify();
    EXPECT_EQ(Read(volume_.Lower(kSecret)), "secret");
}

}  // namespace android::sdcardfs::vts
