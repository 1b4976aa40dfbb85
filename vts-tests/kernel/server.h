// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <linux/fuse.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <android-base/unique_fd.h>
#include <extfuse/binding.h>

namespace android::extfuse {

// The server's reply to every change, so a test can tell that one arrived.
inline constexpr int kServerRefusal = EXFULL;
// The only extended attribute. Before Linux 6.6, tmpfs has no user namespace of them.
inline constexpr char kXattrName[] = "security.test";
inline constexpr char kXattrValue[] = "from the server";

// A read-only FUSE mirror of a directory, on one thread and with no checks of its own. Entries are
// cached for ever and attributes never. Its mount is attached nowhere, and reached through root().
class Server {
  public:
    struct Answer {
        int error = 0;
        std::string data;
        // Leaves the caller waiting.
        bool withheld = false;
    };

    enum class Checks { kNone, kOwnersAndModes };

    // Creates the super block. The steps below follow in this order.
    explicit Server(const std::string& source, Checks checks = Checks::kNone);
    ~Server();

    void AnswerInit(uint64_t flags = 0);
    void Mount();
    void Unmount();
    // Between these nobody reads the device. Resume() has unanswered requests sent again.
    void Pause();
    void Resume();
    // Closes the device, which aborts the connection.
    void Exit();

    int device() const { return device_.get(); }
    int source() const { return source_.get(); }
    int root() const { return mount_.get(); }

    int requests(fuse_opcode opcode) const { return requests_[opcode]; }
    // Without FORGET and RELEASE, which arrive when they like.
    int requests() const;
    uint64_t NodeOf(const std::string& path);

    // Shows `target`, a name in the source, at `path`.
    void Graft(const std::string& path, const std::string& target);
    void SetAnswer(Answer answer);
    std::vector<Question> TakeQuestions();
    // Works the reply to the next such request out when that arrives, but sends it only later.
    void DelayNext(fuse_opcode opcode);
    bool IsDelaying();
    void SendDelayed();

  private:
    struct Node {
        // In the source, as "./a/b".
        std::string path;
        ino_t ino;
        uint64_t parent;

        bool operator==(const Node&) const = default;
    };

    void Serve();
    bool Delay(const fuse_in_header& in, const Answer& answer);
    Answer Handle(const fuse_in_header& in, const char* args);
    Answer Lookup(uint64_t parent, const std::string& name);
    Answer Introduce(uint64_t own_id);
    Answer Ioctl(const char* args);
    void Reply(const fuse_in_header& in, const Answer& answer) const;

    base::unique_fd source_, device_, context_, mount_, stop_;
    std::thread thread_;
    std::array<std::atomic<int>, EXTFUSE_OPCODES> requests_ = {};

    std::mutex mutex_;
    // By node id. None is ever forgotten.
    std::vector<Node> nodes_ = {{}, {".", 0, 0}};
    std::map<std::string, std::string> grafts_;
    Answer answer_;
    std::vector<Question> questions_;
    std::optional<uint32_t> to_delay_;
    std::optional<std::pair<fuse_in_header, Answer>> delayed_;
};

template <typename T>
std::string BytesOf(const T& value) {
    return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

}  // namespace android::extfuse
