// SPDX-License-Identifier: Apache-2.0

#include "policy/explanation.h"

#include <linux/fuse.h>

#include "util/names_of.h"

namespace android::sdcardfs {
namespace {

constexpr std::tuple<const char*, sdcard_need, uint32_t> kOperations[] = {
        {"lookup", SDCARD_NEED_SEE, FUSE_LOOKUP},    {"read", SDCARD_NEED_READ, FUSE_OPEN},
        {"write", SDCARD_NEED_WRITE, FUSE_OPEN},     {"mkdir", SDCARD_NEED_MKDIR, FUSE_MKDIR},
        {"rename", SDCARD_NEED_RELINK, FUSE_RENAME},
};

// No default, so that the compiler asks for each new rule and zone.
std::pair<const char*, const char*> Describe(sdcard_rule rule) {
    switch (rule) {
        case SDCARD_DENY_SYSTEM_ONLY:
            return {"system-only", "only root, system and the daemon's uid may do this"};
        case SDCARD_DENY_OTHER_USER:
            return {"other-user", "it belongs to another Android user"};
        case SDCARD_DENY_NO_STORAGE:
            return {"no-storage", "isolated processes and SDK sandboxes have no storage"};
        case SDCARD_DENY_FIXED_DIR:
            return {"fixed-directory", "apps cannot rename, replace or remove this directory"};
        case SDCARD_DENY_OTHER_PACKAGE:
            return {"other-package", "it is not the app's own, and its grant does not reach it"};
        case SDCARD_DENY_NO_GRANT:
            return {"no-grant", "the app's grant does not allow it"};
        case SDCARD_DENY_STOCK:
        case SDCARD_DENY_STOCK_PACKAGE:
            return {"media-provider", "MediaProvider refuses this uid, or does not answer"};
        case SDCARD_ALLOW_STOCK:
            return {"media-provider", "MediaProvider allows this uid"};
        case SDCARD_ALLOW_COVERED_NAME:
            return {"covered-name", "like MediaProvider, a cover lets anyone look up a name"};
        case SDCARD_ALLOW_SYSTEM:
            return {"system", "root, system and the daemon's uid may use everything"};
        case SDCARD_ALLOW_PLATFORM:
            return {"platform", "a platform uid may use everything of its Android user"};
        case SDCARD_ALLOW_ON_THE_WAY:
            return {"on-the-way", "every app needs this to get to its own directories"};
        case SDCARD_ALLOW_OWNER:
            return {"owner", "the package has this uid"};
        case SDCARD_ALLOW_GRANT:
            return {"grant", "the app's grant allows it"};
        case SDCARD_ALLOW_GROUP:
            return {"group", "the caller is in the platform's group for this directory"};
    }
    return {"unknown", "no rule"};
}

const char* Describe(sdcard_zone zone) {
    switch (zone) {
        case SDCARD_ZONE_SYSTEM:
            return "outside every Android user's storage";
        case SDCARD_ZONE_ROOT:
            return "the root of the volume";
        case SDCARD_ZONE_USER:
            return "the top directory";
        case SDCARD_ZONE_ANDROID:
            return "Android";
        case SDCARD_ZONE_DATA:
            return "Android/data";
        case SDCARD_ZONE_OBB:
            return "Android/obb";
        case SDCARD_ZONE_MEDIA:
            return "Android/media";
        case SDCARD_ZONE_DATA_MARKER:
        case SDCARD_ZONE_OBB_MARKER:
            return "a .nomedia marker";
        case SDCARD_ZONE_DATA_PACKAGE:
            return "a package's directory in Android/data";
        case SDCARD_ZONE_OBB_PACKAGE:
            return "a package's directory in Android/obb";
        case SDCARD_ZONE_MEDIA_PACKAGE:
            return "a package's directory in Android/media";
        case SDCARD_ZONE_ANDROID_SHARED:
        case SDCARD_ZONE_RESERVED:
        case SDCARD_ZONE_SHARED:
            return "shared storage";
    }
    return "unknown";
}

}  // namespace

Json::Value Explain(const Policy& policy, uid_t uid, const Tag& tag) {
    Json::Value explanation;
    std::string place = Describe(sdcard_zone_of(&tag));
    if (sdcard_zone_of(&tag) > SDCARD_ZONE_ROOT) {
        place += " of user " + std::to_string(sdcard_user_of(&tag));
    }
    explanation["uid"] = uid;
    explanation["place"] = place;
    if (IsAppUid(uid)) explanation["grant"] = std::string(GrantLevelName(policy.GrantOf(uid, tag)));

    for (const auto& [name, need, opcode] : kOperations) {
        const sdcard_rule rule = policy.Judge({uid, kNoGroup}, tag, need);
        Json::Value& verdict = explanation["verdicts"][name];
        const int error = ErrnoOf(rule, opcode);
        verdict["allowed"] = error == 0;
        if (error != 0) verdict["error"] = ErrnoName(error);
        verdict["rule"] = Describe(rule).first;
        verdict["why"] = Describe(rule).second;
    }
    return explanation;
}

}  // namespace android::sdcardfs
