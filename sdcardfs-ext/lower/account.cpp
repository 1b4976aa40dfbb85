// SPDX-License-Identifier: Apache-2.0

#include "lower/account.h"

#include <algorithm>

namespace android::sdcardfs {
namespace {

uint64_t TailOf(std::string_view name) {
    uint64_t tail = 0;
    name.remove_prefix(name.size() - std::min(name.size(), sizeof(tail)));
    name.copy(reinterpret_cast<char*>(&tail), sizeof(tail));
    return tail;
}

}  // namespace

bool Place::SameAccount(const Place& other) const {
    const sdcard_ledger ours = sdcard_ledger_of(&tag, in_cache);
    const sdcard_ledger theirs = sdcard_ledger_of(&other.tag, other.in_cache);
    return ours.id == theirs.id && ours.kind == theirs.kind && ours.in_cache == theirs.in_cache &&
           package_top == other.package_top;
}

Account AccountOf(Layout layout, const Place& place, const Occupant& file) {
    const sdcard_occupant occupant = {.tail = TailOf(file.name),
                                      .appid = file.appid.value_or(0),
                                      .stock_owner = file.stock_owner.value_or(0),
                                      .maker = file.maker.value_or(0),
                                      .is_dir = file.is_directory,
                                      .in_cache = place.in_cache};
    extfuse_new given = {};
    sdcard_account(static_cast<uint32_t>(layout), &place.tag, &occupant, &given);

    Account account;
    if ((given.valid & EXTFUSE_NEW_UID) != 0) account.uid = given.uid;
    if ((given.valid & EXTFUSE_NEW_GID) != 0) account.gid = given.gid;
    if ((given.valid & EXTFUSE_NEW_MODE) != 0) account.mode = given.mode;
    if ((given.valid & EXTFUSE_NEW_PROJECT) != 0) account.project = given.project;
    if ((given.valid & EXTFUSE_NEW_PROJINHERIT) != 0) account.inherits_project = true;
    if (given.acl_size != 0) {
        account.default_acl.emplace(reinterpret_cast<const char*>(given.default_acl),
                                    given.acl_size);
    }
    return account;
}

}  // namespace android::sdcardfs
