// SPDX-License-Identifier: Apache-2.0

#include "server.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <strings.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include <android-base/logging.h>

namespace android::extfuse {
namespace {

using Answer = Server::Answer;
using base::unique_fd;

constexpr uint64_t kForever = 1'000'000;
constexpr size_t kBufferSize = size_t{16} * 1024;

Answer Data(std::string data) {
    return {0, std::move(data)};
}

Answer Error(int error) {
    return {error, ""};
}

template <typename T>
T Parse(const char* bytes) {
    T value;
    memcpy(&value, bytes, sizeof(value));
    return value;
}

fuse_attr AttributesOf(const struct stat& st) {
    fuse_attr attr = {};
    attr.ino = st.st_ino;
    attr.size = st.st_size;
    attr.mode = st.st_mode;
    attr.nlink = st.st_nlink;
    return attr;
}

std::vector<std::string> NamesIn(int source, const std::string& path) {
    std::vector<std::string> names;
    DIR* dir = fdopendir(openat(source, path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (dir == nullptr) return names;
    while (const dirent* entry = readdir(dir)) {
        if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
    }
    closedir(dir);
    return names;
}

Answer GetAttributes(int source, const std::string& path) {
    struct stat st = {};
    if (fstatat(source, path.c_str(), &st, AT_SYMLINK_NOFOLLOW) != 0) return Error(errno);
    fuse_attr_out out = {};
    out.attr = AttributesOf(st);
    return Data(BytesOf(out));
}

Answer Read(int source, const std::string& path, const fuse_read_in& in) {
    const unique_fd fd(openat(source, path.c_str(), O_RDONLY | O_CLOEXEC));
    std::string data(in.size, '\0');
    const ssize_t size = pread(fd.get(), data.data(), data.size(), static_cast<off_t>(in.offset));
    return size < 0 ? Error(errno) : Data(data.substr(0, size));
}

// One entry a request, so that a test can stop a listing half way.
Answer List(int source, const std::string& path, const fuse_read_in& in) {
    const std::vector<std::string> names = NamesIn(source, path);
    if (in.offset >= names.size()) return {};

    const std::string& name = names[in.offset];
    fuse_dirent entry = {};
    entry.ino = 1;
    entry.off = in.offset + 1;
    entry.namelen = name.size();
    std::string data = BytesOf(entry) + name;
    data.resize(FUSE_DIRENT_SIZE(&entry));
    return Data(data);
}

}  // namespace

Server::Server(const std::string& source, Checks checks)
    : source_(open(source.c_str(), O_PATH | O_CLOEXEC)),
      device_(open("/dev/fuse", O_RDWR | O_CLOEXEC)),
      context_(static_cast<int>(syscall(__NR_fsopen, "fuse", FSOPEN_CLOEXEC))),
      stop_(eventfd(0, EFD_CLOEXEC)) {
    if (source_ < 0 || device_ < 0 || context_ < 0) PLOG(FATAL) << "cannot set FUSE up";

    const auto configure = [this](int command, const char* key, const char* value) {
        if (syscall(__NR_fsconfig, context_.get(), command, key, value, 0) != 0) {
            PLOG(FATAL) << "cannot configure the FUSE file system";
        }
    };
    configure(FSCONFIG_SET_STRING, "fd", std::to_string(device()).c_str());
    configure(FSCONFIG_SET_STRING, "rootmode", "40000");
    configure(FSCONFIG_SET_STRING, "user_id", "0");
    configure(FSCONFIG_SET_STRING, "group_id", "0");
    configure(FSCONFIG_SET_FLAG, "allow_other", nullptr);
    if (checks != Checks::kNone) configure(FSCONFIG_SET_FLAG, "default_permissions", nullptr);
    configure(FSCONFIG_CMD_CREATE, nullptr, nullptr);
}

Server::~Server() {
    Exit();
}

void Server::AnswerInit(uint64_t flags) {
    std::string buffer(kBufferSize, '\0');
    CHECK_GT(read(device(), buffer.data(), buffer.size()), 0);
    const auto in = Parse<fuse_in_header>(buffer.data());
    CHECK_EQ(in.opcode, FUSE_INIT);

    fuse_init_out out = {};
    out.major = FUSE_KERNEL_VERSION;
    out.minor = FUSE_KERNEL_MINOR_VERSION;
    out.flags = flags | FUSE_INIT_EXT | FUSE_PARALLEL_DIROPS;
    out.flags2 = flags >> 32;
    Reply(in, Data(BytesOf(out)));
}

void Server::Mount() {
    mount_.reset(static_cast<int>(syscall(__NR_fsmount, context_.get(), FSMOUNT_CLOEXEC, 0)));
    if (mount_ < 0) PLOG(FATAL) << "cannot mount";
    context_.reset();
    // A request can be withdrawn between poll() and read().
    CHECK_EQ(fcntl(device(), F_SETFL, O_NONBLOCK), 0);
    thread_ = std::thread(&Server::Serve, this);
}

void Server::Unmount() {
    mount_.reset();
}

void Server::Pause() {
    eventfd_write(stop_.get(), 1);
    if (thread_.joinable()) thread_.join();
}

void Server::Resume() {
    eventfd_t stops = 0;
    eventfd_read(stop_.get(), &stops);
    const fuse_out_header resend = {sizeof(resend), FUSE_NOTIFY_RESEND, 0};
    CHECK_GT(write(device(), &resend, sizeof(resend)), 0);
    thread_ = std::thread(&Server::Serve, this);
}

void Server::Exit() {
    Pause();
    device_.reset();
}

int Server::requests() const {
    int total = 0;
    for (size_t opcode = 0; opcode < requests_.size(); opcode++) {
        if (opcode != FUSE_FORGET && opcode != FUSE_BATCH_FORGET && opcode != FUSE_RELEASE &&
            opcode != FUSE_RELEASEDIR) {
            total += requests_[opcode];
        }
    }
    return total;
}

uint64_t Server::NodeOf(const std::string& path) {
    const std::lock_guard lock(mutex_);
    uint64_t id = nodes_.size() - 1;
    while (id != 0 && nodes_[id].path != "./" + path) id--;
    return id;
}

void Server::Graft(const std::string& path, const std::string& target) {
    const std::lock_guard lock(mutex_);
    grafts_["./" + path] = "./" + target;
}

void Server::SetAnswer(Answer answer) {
    const std::lock_guard lock(mutex_);
    answer_ = std::move(answer);
}

std::vector<Question> Server::TakeQuestions() {
    const std::lock_guard lock(mutex_);
    return std::exchange(questions_, {});
}

void Server::DelayNext(fuse_opcode opcode) {
    const std::lock_guard lock(mutex_);
    to_delay_ = opcode;
}

bool Server::IsDelaying() {
    const std::lock_guard lock(mutex_);
    return delayed_.has_value();
}

void Server::SendDelayed() {
    const std::lock_guard lock(mutex_);
    to_delay_.reset();
    if (delayed_) Reply(delayed_->first, delayed_->second);
    delayed_.reset();
}

bool Server::Delay(const fuse_in_header& in, const Answer& answer) {
    const std::lock_guard lock(mutex_);
    if (to_delay_ != in.opcode) return false;
    to_delay_.reset();
    delayed_ = {in, answer};
    return true;
}

void Server::Serve() {
    std::string buffer(kBufferSize, '\0');
    pollfd fds[] = {{stop_.get(), POLLIN, 0}, {device(), POLLIN, 0}};
    while (TEMP_FAILURE_RETRY(poll(fds, std::size(fds), -1)) > 0 && fds[0].revents == 0) {
        if (read(device(), buffer.data(), buffer.size()) < 0) {
            if (errno == EAGAIN) continue;
            return;
        }
        const auto in = Parse<fuse_in_header>(buffer.data());
        if (in.opcode < requests_.size()) requests_[in.opcode]++;
        const Answer answer = Handle(in, &buffer[sizeof(in)]);
        if (!answer.withheld && !Delay(in, answer)) Reply(in, answer);
    }
}

Answer Server::Handle(const fuse_in_header& in, const char* args) {
    const std::lock_guard lock(mutex_);
    if (in.opcode == FUSE_LOOKUP && IsIntroduction(in.nodeid, args)) return Introduce(in.nodeid);
    const std::string path = nodes_.at(in.nodeid).path;
    switch (in.opcode) {
        case FUSE_FORGET:
        case FUSE_BATCH_FORGET:
        case FUSE_INTERRUPT:
            return {0, "", true};
        case FUSE_ACCESS:
        case FUSE_FLUSH:
        case FUSE_RELEASE:
        case FUSE_RELEASEDIR:
            return {};
        case FUSE_LOOKUP:
            return Lookup(in.nodeid, args);
        case FUSE_GETATTR:
            return GetAttributes(source(), path);
        case FUSE_STATFS:
            return Data(BytesOf(fuse_statfs_out()));
        case FUSE_OPEN:
        case FUSE_OPENDIR:
            return Data(BytesOf(fuse_open_out()));
        case FUSE_READ:
            return Read(source(), path, Parse<fuse_read_in>(args));
        case FUSE_READDIR:
            return List(source(), path, Parse<fuse_read_in>(args));
        case FUSE_GETXATTR:
            if (strcmp(args + sizeof(fuse_getxattr_in), kXattrName) != 0) return Error(ENODATA);
            return Data(kXattrValue);
        case FUSE_IOCTL:
            return Ioctl(args);
        case FUSE_RENAME:
            return Error(Parse<fuse_rename_in>(args).newdir < nodes_.size() ? kServerRefusal
                                                                            : EBADF);
        default:
            return Error(kServerRefusal);
    }
}

// Ignores case, as a server must for the kernel to ask it for a name.
Answer Server::Lookup(uint64_t parent, const std::string& name) {
    const std::string dir = nodes_[parent].path;
    std::string path = dir + "/" + name;
    if (grafts_.contains(path)) path = grafts_[path];
    for (const std::string& stored : NamesIn(source(), dir)) {
        if (strcasecmp(stored.c_str(), name.c_str()) == 0) path = dir + "/" + stored;
    }

    fuse_entry_out out = {};
    out.entry_valid = kForever;
    struct stat st = {};
    if (fstatat(source(), path.c_str(), &st, AT_SYMLINK_NOFOLLOW) == 0) {
        const Node node = {path, st.st_ino, parent};
        out.attr = AttributesOf(st);
        out.nodeid = std::ranges::find(nodes_, node) - nodes_.begin();
        if (out.nodeid == nodes_.size()) nodes_.push_back(node);
    }
    return Data(BytesOf(out));
}

// The node has no path, so it is good only for requests that are refused.
Answer Server::Introduce(uint64_t own_id) {
    extfuse_open request = {.nodeid = own_id, .flags = O_PATH, .padding = 0};
    const unique_fd file(ioctl(device(), EXTFUSE_IOC_OPEN, &request));
    struct stat st = {};
    if (file < 0 || fstat(file.get(), &st) != 0) return Error(errno);

    fuse_entry_out out = {};
    out.attr = AttributesOf(st);
    out.nodeid = nodes_.size();
    nodes_.push_back({"./introduced", st.st_ino, 0});
    return Data(BytesOf(out));
}

Answer Server::Ioctl(const char* args) {
    const auto in = Parse<fuse_ioctl_in>(args);
    const auto question =
            ParseQuestion(in.cmd, std::as_bytes(std::span(args + sizeof(in), in.in_size)));
    if (!question) return Error(ENOTTY);

    questions_.push_back(*question);
    Answer answer = answer_;
    if (answer.error == 0) answer.data.insert(0, BytesOf(fuse_ioctl_out()));
    return answer;
}

void Server::Reply(const fuse_in_header& in, const Answer& answer) const {
    const fuse_out_header out = {static_cast<uint32_t>(sizeof(out) + answer.data.size()),
                                 -answer.error, in.unique};
    const std::string message = BytesOf(out) + answer.data;
    if (write(device(), message.data(), message.size()) < 0) {
        PLOG(WARNING) << "the kernel took no reply to opcode " << in.opcode;
    }
}

}  // namespace android::extfuse
