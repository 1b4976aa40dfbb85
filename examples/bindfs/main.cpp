// SPDX-License-Identifier: Apache-2.0

// Shows a folder with other owners and modes.

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/mount.h>

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include <android-base/parseint.h>
#include <android-base/strings.h>
#include <extfuse/main.h>

#include "bpf/rules.h"
#include "permissions.h"

// Set by the options, and constant from then on.
static std::map<std::pair<__u32, __u32>, __u32> g_rules;

static __u32 bindfs_rule(__u32 kind, __u32 id, __u32 otherwise) {
    const auto rule = g_rules.find({kind, id});
    return rule != g_rules.end() ? rule->second : otherwise;
}

namespace android::bindfs {
namespace {

using base::Error;
using base::Result;
using base::unexpected;
using extfuse::Caller;
using extfuse::File;

// The shown owner of a file must not get a program in the source that runs as somebody else.
mode_t WithoutForeignSetId(const Caller& caller, mode_t mode, uid_t uid, gid_t gid) {
    if (caller.uid == 0 || S_ISDIR(mode)) return mode;
    if (uid != caller.uid) mode &= ~S_ISUID;
    if ((mode & S_ISGID) != 0 && !caller.InGroup(gid)) mode &= ~S_ISGID;
    return mode;
}

class BindFs : public extfuse::MirrorFs {
  public:
    Result<void> Bound(const extfuse::Binding& binding) override {
        for (const auto& [key, value] : g_rules) {
            const struct bindfs_rule rule = {key.first, key.second, value};
            const auto sent = binding.Control(std::as_bytes(std::span(&rule, 1)));
            if (!sent.ok()) return Error(sent.error()) << "the programs refused a rule";
        }
        return {};
    }

    void Show(const Caller& caller, struct stat* st) const override {
        extfuse_attr attr = {0, st->st_uid, st->st_gid, st->st_mode & ~S_IFMT, 0};
        bindfs_show(caller.uid, st->st_mode, &attr);
        st->st_uid = attr.uid;
        st->st_gid = attr.gid;
        st->st_mode = (st->st_mode & S_IFMT) | attr.mode;
    }

    int CheckOpen(const Caller& caller, const File& file, int flags) override {
        if ((flags & O_ACCMODE) != O_RDWR) return 0;
        const auto st = file.Stat();
        if (!st.ok()) return st.error();
        const extfuse_attr stored = {0, st->st_uid, st->st_gid, st->st_mode & ~S_IFMT, 0};
        return bindfs_runs_as_another(caller.uid, caller.gid, &stored) ? EPERM : 0;
    }

    extfuse::Expected<File> Make(const Caller& caller, const File& dir, const char* name,
                                 extfuse::NewFile file) override {
        const auto parent = dir.Stat();
        if (!parent.ok()) return unexpected(parent.error());
        const bool inherits = (parent->st_mode & S_ISGID) != 0;
        file.uid = bindfs_new_uid(caller.uid);
        file.gid = inherits && !bindfs_new_gid_is_exact() ? parent->st_gid
                                                          : bindfs_new_gid(caller.gid);
        if (!new_permissions.empty()) {
            file.mode = new_permissions.Apply(file.mode & ~std::exchange(file.umask, 0));
        }
        file.mode = WithoutForeignSetId(caller, file.mode, file.uid, file.gid);
        // Not while the file is still in its directory's group.
        const bool needs_group = inherits && file.gid != parent->st_gid;
        if (needs_group) file.mode &= ~S_ISGID;

        auto made = MirrorFs::Make(caller, dir, name, file);
        if (!made.ok() || !needs_group) return made;
        const auto st = made->Stat();
        // Another file may have taken the name in the source.
        if (!st.ok() || st->st_uid != file.uid) return unexpected(ESTALE);
        extfuse::Changes changes;
        changes.gid = file.gid;
        const int error = MirrorFs::Change(caller, *made, changes);
        return error == 0 ? std::move(made) : unexpected(error);
    }

    int Change(const Caller& caller, const File& file, extfuse::Changes changes) override {
        if (changes.uid) changes.uid = bindfs_rule(BINDFS_STORED_UID, *changes.uid, *changes.uid);
        if (changes.gid) changes.gid = bindfs_rule(BINDFS_STORED_GID, *changes.gid, *changes.gid);
        if (!changes.mode) return MirrorFs::Change(caller, file, changes);

        const auto stored = file.Stat();
        if (!stored.ok()) return stored.error();
        struct stat shown = *stored;
        Show(caller, &shown);
        // FUSE clears set-id bits by a chmod to the shown mode, which must not reach the source.
        mode_t mode = (shown.st_mode & S_IFMT) | *changes.mode;
        const mode_t changed = mode ^ shown.st_mode;
        if (!S_ISDIR(mode) && changed != 0 &&
            changed == (changed & shown.st_mode & (S_ISUID | S_ISGID))) {
            mode = stored->st_mode & ~changed;
        }
        changes.mode = WithoutForeignSetId(caller, mode, changes.uid.value_or(stored->st_uid),
                                           changes.gid.value_or(stored->st_gid)) &
                       ~S_IFMT;
        return MirrorFs::Change(caller, file, changes);
    }

    // An ACL changes who may run the file in the source, as chmod() does.
    int SetXattr(const Caller& caller, const File& file, const char* name, std::string_view value,
                 int flags) override {
        const auto st = file.Stat();
        if (!st.ok()) return st.error();
        const mode_t mode = WithoutForeignSetId(caller, st->st_mode, st->st_uid, st->st_gid);
        if (mode != st->st_mode && std::string_view(name).starts_with("system.") &&
            chmod(file.ProcPath().c_str(), mode) != 0) {
            return errno;
        }
        return MirrorFs::SetXattr(caller, file, name, value, flags);
    }

    Permissions new_permissions;
};

// Of a user, or of a group after an '@'.
Result<uint32_t> IdOf(const std::string& name) {
    const bool is_group = name.starts_with('@');
    const char* bare = name.c_str() + is_group;
    if (uint32_t id; base::ParseUint(bare, &id, BINDFS_NO_ID - 1)) return id;
    if (const group* found = is_group ? getgrnam(bare) : nullptr) return found->gr_gid;
    if (const passwd* found = is_group ? nullptr : getpwnam(bare)) return found->pw_uid;
    return Error() << "names the unknown " << (is_group ? "group" : "user") << " '" << bare << "'";
}

auto SetId(bindfs_kind kind, const char* prefix) {
    return [=](const std::string& name) -> Result<void> {
        const auto id = IdOf(prefix + name);
        if (!id.ok()) return unexpected(id.error());
        g_rules[{kind, 0}] = *id;
        return {};
    };
}

Result<void> AddMappings(const std::string& list) {
    for (const std::string& item : base::Split(list, ",:")) {
        const std::vector<std::string> names = base::Split(item, "/");
        const bool is_group = item.starts_with('@');
        if (names.size() != 2 || names[1].starts_with('@') != is_group) {
            return Error() << "needs USER/USER or @GROUP/@GROUP, not '" << item << "'";
        }
        const auto stored = IdOf(names[0]);
        const auto shown = IdOf(names[1]);
        if (!stored.ok() || !shown.ok()) return unexpected((stored.ok() ? shown : stored).error());

        const __u32 to_shown = is_group ? BINDFS_SHOWN_GID : BINDFS_SHOWN_UID;
        const __u32 to_stored = is_group ? BINDFS_STORED_GID : BINDFS_STORED_UID;
        if (!g_rules.insert({{to_shown, *stored}, *shown}).second ||
            !g_rules.insert({{to_stored, *shown}, *stored}).second) {
            return Error() << "maps an id twice, at '" << item << "'";
        }
    }
    return {};
}

void MirrorMembers(gid_t gid) {
    const group* entry = getgrgid(gid);
    for (char** name = entry ? entry->gr_mem : nullptr; name && *name; name++) {
        if (const passwd* user = getpwnam(*name))
            g_rules[{BINDFS_MIRRORED, user->pw_uid}] = user->pw_uid;
    }
    setpwent();
    while (const passwd* user = getpwent()) {
        if (user->pw_gid == gid) g_rules[{BINDFS_MIRRORED, user->pw_uid}] = user->pw_uid;
    }
    endpwent();
}

Result<void> AddMirrored(const std::string& list) {
    for (const std::string& name : base::Split(list, ",:")) {
        const auto id = IdOf(name);
        if (!id.ok()) return unexpected(id.error());
        if (name.starts_with('@')) {
            MirrorMembers(*id);
        } else {
            g_rules[{BINDFS_MIRRORED, *id}] = *id;
        }
    }
    return {};
}

void AddModes(const Permissions& permissions) {
    for (__u32 key = 0; key <= (BINDFS_DIRECTORY | 0777); key++) {
        const mode_t type = (key & BINDFS_DIRECTORY) != 0 ? S_IFDIR : S_IFREG;
        const mode_t shown = permissions.Apply(type | (key & 0777)) & 0777;
        if (shown != (key & 0777)) g_rules[{BINDFS_SHOWN_MODE, key}] = shown;
    }
}

int Main(int argc, char** argv) {
    BindFs file_system;
    Permissions shown;
    const auto append_to = [](Permissions* permissions) {
        return [=](const std::string& list) { return permissions->Append(list); };
    };
    const auto configure = [&](const auto& operands, extfuse::Settings* settings) {
        AddModes(shown);
        settings->map_sizes = {{"rules", g_rules.size() + 1}};
        settings->data = !file_system.new_permissions.empty();
        settings->own_permissions = true;
        // One user's attributes must not be cached for another.
        settings->uncached = std::ranges::any_of(
                g_rules, [](const auto& rule) { return rule.first.first == BINDFS_MIRRORED; });
        settings->mount_attributes = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV;
        return extfuse::TakeSourceAndMountPoint(operands, settings);
    };
    const std::vector<extfuse::Option> options = {
            {"force-user", "USER", "show this owner", SetId(BINDFS_FORCED_UID, ""), 'u'},
            {"force-group", "GROUP", "show this group", SetId(BINDFS_FORCED_GID, "@"), 'g'},
            {"perms", "CHANGES", "show modes with these changes, as 0600,u+X", append_to(&shown),
             'p'},
            {"mirror", "USER:@GROUP:...", "show these users as the owner, to each", AddMirrored,
             'm'},
            {"map", "A/B:@G/@H:...", "show A's files as B's, and store B's as A's", AddMappings},
            {"create-for-user", "USER", "give new files this owner", SetId(BINDFS_NEW_UID, "")},
            {"create-for-group", "GROUP", "give new files this group", SetId(BINDFS_NEW_GID, "@")},
            {"create-with-perms", "CHANGES", "make these changes to the mode of new files",
             append_to(&file_system.new_permissions)},
    };
    return extfuse::Main(argc, argv, file_system,
                         {.name = "extfuse-bindfs",
                          .summary = "Shows SOURCE at MOUNTPOINT with other owners and modes.",
                          .options = options,
                          .takes_mount_options = true,
                          .configure = configure});
}

}  // namespace
}  // namespace android::bindfs

int main(int argc, char** argv) {
    return android::bindfs::Main(argc, argv);
}
