// SPDX-License-Identifier: Apache-2.0

#include "lower/account.h"

#include <endian.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include <sdcard_policy.h>

namespace android::sdcardfs {
namespace {

// From android_filesystem_config.h and android_projectid_config.h. The ranges are for apps.
constexpr uint32_t kMediaRw = 1023;
constexpr uint32_t kMediaObb = 1059;
constexpr uint32_t kDataGroups = 30000;
constexpr uint32_t kCacheGroups = 40000;
constexpr uint32_t kOtherProject = 1000;
constexpr uint32_t kDataProjects = 20000;
constexpr uint32_t kCacheProjects = 30000;
constexpr uint32_t kObbProjects = 40000;

constexpr mode_t kPrivateFileMode = 0660;
constexpr mode_t kPrivateDirectoryMode = S_ISGID | 0770;
constexpr mode_t kAndroidDirectoryMode = S_ISGID | 0771;

struct Category {
    uint32_t group;
    uint32_t project;
    std::string_view extensions;
};

constexpr Category kOther = {kMediaRw, kOtherProject, ""};
constexpr std::array kMediaCategories = {
        Category{1055, 1001,
                 " 3ga aac adts aif aifc aiff amr awb flac gsm imy kar m3u m4a m4b m4p m4r mid midi"
                 " mka mp2 mp3 mpega mpga mxmf oga ogg opus ota pls ra ram rtttl rtx sd2 sid smf"
                 " snd wav wax wma xmf "},
        Category{1056, 1002,
                 " 3g2 3gp 3gpp 3gpp2 asf asx avi dif dl dv fli flv lsf lsx m2ts m4v mkv mng mov"
                 " movie mp4 mpe mpeg mpg mts mxu ogv qt ts vob webm wm wmv wmx wrf wvx "},
        Category{1057, 1003,
                 " art arw avif bmp cdr cdt cpt cr2 cur djv djvu dng gif heic heif ico ief jng jpe"
                 " jpeg jpg nef nrw orf pat pbm pcx pef pgm png pnm ppm psd raf ras rgb rw2 srw svg"
                 " svgz tif tiff wbmp webp xbm xpm xwd "},
};

const Category& CategoryOf(const Occupant& file) {
    const size_t dot = file.name.rfind('.');
    if (file.is_directory || dot == std::string_view::npos) return kOther;

    std::string word = " ";
    for (const unsigned char c : file.name.substr(dot + 1)) {
        if (isalnum(c) == 0) return kOther;
        word += static_cast<char>(tolower(c));
    }
    word += ' ';
    const auto* const found = std::ranges::find_if(kMediaCategories, [&](const Category& category) {
        return category.extensions.find(word) != std::string_view::npos;
    });
    return found == kMediaCategories.end() ? kOther : *found;
}

std::string DefaultAcl(mode_t mode, std::optional<gid_t> extra_group) {
    const posix_acl_xattr_header header = {htole32(POSIX_ACL_XATTR_VERSION)};
    std::string acl(reinterpret_cast<const char*>(&header), sizeof(header));
    const auto add = [&acl](uint16_t tag, mode_t bits, uint32_t id = ACL_UNDEFINED_ID) {
        const uint16_t permissions = bits & S_IRWXO;
        const posix_acl_xattr_entry entry = {htole16(tag), htole16(permissions), htole32(id)};
        acl.append(reinterpret_cast<const char*>(&entry), sizeof(entry));
    };
    add(ACL_USER_OBJ, mode >> 6);
    add(ACL_GROUP_OBJ, mode >> 3);
    if (extra_group) {
        add(ACL_GROUP, mode >> 3, *extra_group);
        add(ACL_MASK, mode >> 3);
    }
    add(ACL_OTHER, mode);
    return acl;
}

uint32_t OfUser(const Place& place, uint32_t id) {
    return sdcard_user_of(&place.tag) * SDCARD_AID_USER_OFFSET + id;
}

uint32_t InRange(const Place& place, uint32_t range, uid_t appid) {
    return OfUser(place, range + appid - SDCARD_AID_APP_START);
}

bool IsApp(const std::optional<uid_t>& appid) {
    return appid >= uid_t{SDCARD_AID_APP_START};
}

Account ByGroup(const Place& place, const Occupant& file) {
    Account account;
    const sdcard_zone zone = sdcard_zone_of(&place.tag);
    if (zone == SDCARD_ZONE_OBB || zone == SDCARD_ZONE_OBB_MARKER ||
        zone == SDCARD_ZONE_OBB_PACKAGE) {
        account.uid = account.gid = kMediaObb;
        return account;
    }
    account.uid = OfUser(place, kMediaRw);
    account.gid = OfUser(place, sdcard_is_package(zone) ? kMediaRw : CategoryOf(file).group);
    if (file.appid && IsApp(file.appid)) {
        account.gid = InRange(place, place.in_cache ? kCacheGroups : kDataGroups, *file.appid);
    }
    return account;
}

std::optional<gid_t> GroupOf(sdcard_zone zone) {
    if (zone == SDCARD_ZONE_DATA || zone == SDCARD_ZONE_DATA_PACKAGE) return SDCARD_AID_EXT_DATA_RW;
    if (zone == SDCARD_ZONE_OBB || zone == SDCARD_ZONE_OBB_PACKAGE) return SDCARD_AID_EXT_OBB_RW;
    return {};
}

Account ByProjectInPackage(const Place& place, const Occupant& file) {
    const sdcard_zone zone = sdcard_zone_of(&place.tag);
    Account account;
    account.gid = GroupOf(zone);
    account.mode = file.is_directory ? kPrivateDirectoryMode : kPrivateFileMode;
    if (file.appid) account.uid = OfUser(place, *file.appid);
    if (file.is_directory) {
        // The app is not in the directory's group, and must reach what others put there.
        account.default_acl =
                DefaultAcl(kPrivateDirectoryMode, account.gid ? account.uid : std::nullopt);
    }
    if (file.appid && IsApp(file.appid)) {
        uint32_t range = zone == SDCARD_ZONE_OBB_PACKAGE ? kObbProjects : kDataProjects;
        if (zone == SDCARD_ZONE_DATA_PACKAGE && place.in_cache) range = kCacheProjects;
        account.project = InRange(place, range, *file.appid);
        if (file.is_directory) account.inherits_project = true;
    }
    return account;
}

Account ByProject(const Place& place, const Occupant& file) {
    const sdcard_zone zone = sdcard_zone_of(&place.tag);
    if (sdcard_is_package(zone)) return ByProjectInPackage(place, file);

    Account account;
    if (file.is_directory && zone >= SDCARD_ZONE_ANDROID && zone <= SDCARD_ZONE_MEDIA) {
        account.gid = GroupOf(zone);
        account.mode = kAndroidDirectoryMode;
        if (zone == SDCARD_ZONE_OBB) account.default_acl = DefaultAcl(kAndroidDirectoryMode, {});
    } else if (!file.is_directory && sdcard_is_shared(zone)) {
        account.project = OfUser(place, CategoryOf(file).project);
    }
    return account;
}

}  // namespace

bool Place::SameAccount(const Place& other) const {
    if (sdcard_is_shared(sdcard_zone_of(&tag)) && sdcard_is_shared(sdcard_zone_of(&other.tag))) {
        return sdcard_user_of(&tag) == sdcard_user_of(&other.tag);
    }
    return tag.kind == other.tag.kind && tag.id == other.tag.id &&
           package_top == other.package_top && in_cache == other.in_cache;
}

Account AccountOf(Layout layout, const Place& place, const Occupant& file) {
    if (layout == Layout::kPlain || sdcard_zone_of(&place.tag) < SDCARD_ZONE_USER) return {};
    return layout == Layout::kByGroup ? ByGroup(place, file) : ByProject(place, file);
}

}  // namespace android::sdcardfs
