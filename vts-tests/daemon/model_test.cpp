// SPDX-License-Identifier: Apache-2.0

// Seeded operations through the four views and the lower tree, checked against support/model.h.

#include <linux/fs.h>

#include <random>

#include <android-base/strings.h>

#include "support/model.h"
#include "support/views.h"

namespace android::sdcardfs::vts {
namespace {

constexpr int kSteps = 250;
constexpr char kLower[] = "lower";
constexpr const char* kRoutes[] = {"default", "read", "write", "full", kLower};
constexpr char kOwn[] = "Android/data/com.example.game";
constexpr const char* kTops[] = {"Download", "Download", kOwn};
constexpr const char* kNames[] = {"/f", "/f", "/g", "/g", "/d", "/d", "/d/f", "/d/g", "/d/d"};
constexpr unsigned int kRenameFlags[] = {0, 0, 0, RENAME_NOREPLACE, RENAME_EXCHANGE};

class ModelTest : public ViewsFixture {
  protected:
    // A file that stays open while its name moves or goes.
    struct Held {
        unique_fd fd;
        Model::Data data;
        std::string route;
    };

    void SetUp() override {
        ViewsFixture::SetUp();
        if (Stopped()) return;
        for (const char* path : {"Download", "Android", "Android/data", kOwn}) {
            PutDirectory(path);
            model_.Mkdir(path);
        }
        StartViews({"-w", "-G"});
    }

    void TearDown() override {
        for (Held& held : held_) held.fd.reset();
        ViewsFixture::TearDown();
    }

    void Step() {
        route_ = Pick(kRoutes);
        const std::string path = PickPath();
        const std::string data = "<" + std::to_string(log_.size()) + ">";
        const off_t size = random_() % 6000;
        switch (random_() % 16) {
            case 0:
            case 1:
                Check("write " + path, Write(Real(path), data), model_.Write(path, data));
                return MarkLowerWrite(Real(path));
            case 2:
                return Check("append " + path, Append(Real(path), data), model_.Append(path, data));
            case 3:
                return Check("truncate " + path, Truncate(Real(path), size),
                             model_.Truncate(path, size));
            case 4:
                return Check("mkdir " + path, Mkdir(Real(path)), model_.Mkdir(path));
            case 5:
                return Check("rmdir " + path, Rmdir(Real(path)), model_.Rmdir(path));
            case 6:
                return Check("unlink " + path, Unlink(Real(path)), model_.Unlink(path));
            case 7:
            case 8:
                return Move(path, PickPath(), Pick(kRenameFlags));
            case 9:
                return Check("read " + path, Read(Real(path)), model_.Read(path));
            case 10:
                return Inspect(path);
            case 11:
                return Inspect(path.substr(0, path.rfind('/')));
            case 12:
                return ReadAsApp(path);
            case 13:
                return Hold(path);
            default:
                return UseHeld(data, size);
        }
    }

    void InspectEverything() {
        for (const char* route : kRoutes) {
            route_ = route;
            for (const std::string& path : model_.Paths()) Inspect(path);
        }
    }

    std::vector<std::string> log_;
    int successes_ = 0;

  private:
    // Not a distribution, whose numbers differ between C++ libraries.
    template <typename T, size_t kSize>
    T Pick(const T (&choices)[kSize]) {
        return choices[random_() % kSize];
    }

    // The lower tree may be case-sensitive, so there a path is spelt as it is stored.
    std::string PickPath() {
        std::string path = Pick(kTops);
        path += Pick(kNames);
        const auto capitals = random_() % 4;
        if (capitals == 0) path.back() = static_cast<char>(toupper(path.back()));
        if (capitals == 1) {
            for (char& c : path) c = static_cast<char>(toupper(c));
        }
        return route_ == kLower ? model_.Stored(path) : path;
    }

    std::string Real(const std::string& path) const {
        return route_ == kLower ? Lower(path) : In(route_, path);
    }

    void Check(const std::string& step, const std::string& outcome, const Model::Outcomes& right) {
        log_.push_back(route_ + ": " + step + ": " + outcome.substr(0, 40));
        if (!outcome.starts_with('E')) successes_++;
        EXPECT_TRUE(right.contains(outcome))
                << log_.back() << " (" << outcome.size() << " bytes), but the model has "
                << right.begin()->substr(0, 40) << " (" << right.begin()->size() << " bytes)";
    }

    // A page cache above the lower file learns of a write by its time, and two may share a tick.
    void MarkLowerWrite(const std::string& path) const {
        if (tier() == "none" && route_ == kLower) SetTimes(path, {std::ssize(log_), 0});
    }

    void Move(const std::string& from, const std::string& to, unsigned int flags) {
        // Of the moves of a file onto itself, only a change of its own name's case is defined.
        if (base::EqualsIgnoreCase(from, to) && (flags != 0 || from.back() == to.back())) return;
        Check("rename " + from + " " + to + " " + std::to_string(flags),
              Rename(Real(from), Real(to), flags), model_.Rename(from, to, flags));
    }

    void Inspect(const std::string& path) {
        Check("list " + path, List(Real(path)), model_.List(path));
        struct stat st = {};
        std::string shown = Outcome(lstat(Real(path).c_str(), &st));
        if (shown == "ok") {
            shown = S_ISDIR(st.st_mode) ? "directory" : std::to_string(st.st_size);
            const uid_t owner = base::StartsWithIgnoreCase(path, kOwn) ? kGame : kRoot;
            if (route_ != kLower) EXPECT_EQ(st.st_uid, owner) << path << " in " << route_;
        }
        Check("stat " + path, shown, model_.Stat(path));
    }

    void ReadAsApp(const std::string& path) {
        if (model_.DataOf(path) == nullptr) return;
        route_ = "default";
        const As game(kGame);
        Check("read as the game " + path, Read(Real(path)),
              base::StartsWithIgnoreCase(path, kOwn) ? model_.Read(path)
                                                     : Model::Outcomes{"EACCES"});
    }

    void Hold(const std::string& path) {
        if (model_.DataOf(path) == nullptr) return;
        const size_t slot = random_() % std::size(held_);
        unique_fd fd = OpenFd(Real(path), O_RDWR);
        Check("hold " + path + " as " + std::to_string(slot), Outcome(fd.get()), {"ok"});
        held_[slot] = {std::move(fd), model_.DataOf(path), route_};
    }

    // Changes one held file, and then reads them all.
    void UseHeld(const std::string& data, off_t offset) {
        const size_t slot = random_() % std::size(held_);
        const bool truncate = random_() % 3 == 0;
        if (const Held& held = held_[slot]; held.data != nullptr) {
            route_ = held.route;
            const std::string where = std::to_string(slot) + " at " + std::to_string(offset);
            if (truncate) {
                Check("ftruncate " + where, Outcome(ftruncate(held.fd.get(), offset)), {"ok"});
                held.data->resize(offset);
            } else {
                Check("pwrite " + where, WriteAt(held.fd.get(), data, offset), {"ok"});
                held.data->resize(std::max<size_t>(held.data->size(), offset + data.size()));
                held.data->replace(offset, data.size(), data);
            }
            MarkLowerWrite("/proc/self/fd/" + std::to_string(held.fd.get()));
        }
        for (const Held& held : held_) {
            if (held.data == nullptr) continue;
            route_ = held.route;
            Check("pread " + std::to_string(&held - held_), Read(held.fd.get()), {*held.data});
        }
    }

    Model model_;
    std::mt19937 random_{Seed()};
    std::string route_;
    Held held_[3];
};
INSTANTIATE_TIERS(ModelTest, EveryTierAndLower());

TEST_P(ModelTest, ViewsAndLowerTreeAgreeWithTheModel) {
    for (int step = 0; step < Scaled(kSteps) && !HasFailure(); step++) Step();
    if (HasFailure()) {
        log_.erase(log_.begin(), log_.end() - std::min<ptrdiff_t>(40, std::ssize(log_)));
        FAIL() << "seed " << Seed() << " ends with\n" << base::Join(log_, '\n');
    }
    EXPECT_GT(successes_, std::ssize(log_) / 5) << "too few steps succeed to prove anything";
    InspectEverything();
}

}  // namespace
}  // namespace android::sdcardfs::vts
