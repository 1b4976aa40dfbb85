// SPDX-License-Identifier: Apache-2.0

#include "support/model.h"

#include <linux/fs.h>

#include <android-base/strings.h>

namespace android::sdcardfs::vts {
namespace {

std::string Key(std::string path) {
    for (char& c : path) c = static_cast<char>(tolower(c));
    return path;
}

std::string Parent(const std::string& path) {
    const size_t slash = path.rfind('/');
    return slash == std::string::npos ? "" : path.substr(0, slash);
}

std::string Name(const std::string& path) {
    return path.substr(path.rfind('/') + 1);
}

bool IsBelow(const std::string& path, const std::string& directory) {
    return Key(path).starts_with(Key(directory) + "/");
}

}  // namespace

const Model::Entry* Model::Find(const std::string& path) const {
    const auto found = entries_.find(Key(path));
    return found == entries_.end() ? nullptr : &found->second;
}

Model::Data Model::DataOf(const std::string& path) const {
    return Find(path) == nullptr ? nullptr : Find(path)->data;
}

std::string Model::ReachParent(const std::string& path) const {
    if (Parent(path).empty()) return "ok";
    return DataOf(Parent(path)) != nullptr ? "ENOTDIR" : Reach(Parent(path));
}

std::string Model::Reach(const std::string& path) const {
    if (Find(path) != nullptr) return "ok";
    return ReachParent(path) == "ok" ? "ENOENT" : ReachParent(path);
}

std::string Model::ReachFile(const std::string& path) const {
    return Reach(path) == "ok" && DataOf(path) == nullptr ? "EISDIR" : Reach(path);
}

Model::Outcomes Model::Write(const std::string& path, const std::string& data) {
    if (Find(path) == nullptr && ReachParent(path) == "ok") {
        entries_[Key(path)] = {Name(path), std::make_shared<std::string>()};
    }
    if (const Data file = DataOf(path)) *file = data;
    return {ReachFile(path)};
}

Model::Outcomes Model::Append(const std::string& path, const std::string& data) {
    if (const Data file = DataOf(path)) *file += data;
    return {ReachFile(path)};
}

Model::Outcomes Model::Truncate(const std::string& path, size_t size) {
    if (const Data file = DataOf(path)) file->resize(size);
    return {ReachFile(path)};
}

Model::Outcomes Model::Mkdir(const std::string& path) {
    if (Find(path) != nullptr) return {"EEXIST"};
    if (ReachParent(path) == "ok") entries_[Key(path)] = {Name(path), nullptr};
    return {ReachParent(path)};
}

Model::Outcomes Model::Rmdir(const std::string& path) {
    if (Find(path) == nullptr || DataOf(path) != nullptr) return List(path);
    if (!List(path).contains("")) return {"ENOTEMPTY"};
    Take(path);
    return {"ok"};
}

Model::Outcomes Model::Unlink(const std::string& path) {
    const std::string outcome = ReachFile(path);
    if (outcome == "ok") Take(path);
    return {outcome};
}

Model::Outcomes Model::RenameErrors(const std::string& from, const std::string& to,
                                    unsigned int flags) const {
    const bool exchange = flags == RENAME_EXCHANGE;
    Outcomes errors = {Reach(from), exchange ? Reach(to) : ReachParent(to)};
    errors.erase("ok");
    if (IsBelow(to, from) || (exchange && IsBelow(from, to))) errors.insert("EINVAL");
    if (exchange || Find(from) == nullptr || Find(to) == nullptr || Key(from) == Key(to)) {
        return errors;
    }

    if (flags == RENAME_NOREPLACE) return {"EEXIST"};
    if (DataOf(from) != nullptr && DataOf(to) == nullptr) errors.insert("EISDIR");
    if (DataOf(from) == nullptr && DataOf(to) != nullptr) errors.insert("ENOTDIR");
    if (DataOf(to) == nullptr && !List(to).contains("")) errors.insert("ENOTEMPTY");
    return errors;
}

Model::Outcomes Model::Rename(const std::string& from, const std::string& to, unsigned int flags) {
    if (Outcomes errors = RenameErrors(from, to, flags); !errors.empty()) return errors;

    const std::string old_name = Find(from)->name;
    const Entries moved = Take(from);
    // As under sdcard, a name that is replaced keeps its spelling.
    const std::string name = Find(to) != nullptr ? Find(to)->name : Name(to);
    const Entries replaced = Take(to);
    Place(to, name, moved);
    if (flags == RENAME_EXCHANGE) Place(from, old_name, replaced);
    return {"ok"};
}

Model::Entries Model::Take(const std::string& path) {
    Entries tree;
    std::erase_if(entries_, [&](const auto& entry) {
        if (entry.first != Key(path) && !IsBelow(entry.first, path)) return false;
        return tree.emplace(entry.first.substr(path.size()), entry.second).second;
    });
    return tree;
}

void Model::Place(const std::string& path, const std::string& name, const Entries& tree) {
    for (const auto& [below, entry] : tree) entries_[Key(path) + below] = entry;
    entries_[Key(path)].name = name;
}

Model::Outcomes Model::Read(const std::string& path) const {
    return {DataOf(path) != nullptr ? *DataOf(path) : ReachFile(path)};
}

Model::Outcomes Model::List(const std::string& path) const {
    if (Find(path) == nullptr) return {Reach(path)};
    if (DataOf(path) != nullptr) return {"ENOTDIR"};
    const std::string directory = Key(path);
    std::set<std::string> names;
    for (const auto& [key, entry] : entries_) {
        if (Parent(key) == directory) names.insert(entry.name);
    }
    return {base::Join(names, ' ')};
}

Model::Outcomes Model::Stat(const std::string& path) const {
    if (Find(path) == nullptr) return {Reach(path)};
    return {DataOf(path) != nullptr ? std::to_string(DataOf(path)->size()) : "directory"};
}

std::string Model::Stored(const std::string& path) const {
    const std::string name = Find(path) != nullptr ? Find(path)->name : Name(path);
    return Parent(path).empty() ? name : Stored(Parent(path)) + "/" + name;
}

std::vector<std::string> Model::Paths() const {
    std::vector<std::string> paths;
    for (const auto& entry : entries_) paths.push_back(Stored(entry.first));
    return paths;
}

}  // namespace android::sdcardfs::vts
