// SPDX-License-Identifier: Apache-2.0

#include "daemon/cover_service.h"

#include "policy/text_file.h"

namespace android::sdcardfs {

Result<std::unique_ptr<CoverService>> CoverService::Create(const Options& options) {
    std::unique_ptr<CoverService> service(new CoverService(options));
    auto folders = ParseCovers(TRY(ReadTextFile(options.covers)));
    if (!folders.ok()) return Error() << options.covers << ": " << folders.error();
    service->folders_ = *std::move(folders);

    const auto root = FindMount(options.cover_root);
    if (!root.ok()) return Error() << "cannot use cover root " << root.error();
    // "." takes MediaProvider's place, and leaves no folder to ask about.
    if (!root->mount.IsFuse() || service->folders_.empty() || service->folders_[0] == ".") {
        return service;
    }
    for (const std::string& folder : service->folders_) {
        service->sites_.push_back(ProbeSiteOf(folder));
    }
    service->prober_ = TRY(Prober::Start(root->path, service->sites_, options.uid));
    return service;
}

std::vector<std::string> CoverService::TopFolders() const {
    std::vector<std::string> folders;
    for (const ProbeSite& site : sites_) {
        if (!site.holds_packages) folders.push_back(site.top);
    }
    return folders;
}

Result<Facts> CoverService::Join(Volume* volume, Policy* policy, Connection* connection) {
    const std::string storage = options_.multi_user() ? std::to_string(options_.user) : "";
    Facts facts;
    std::vector<uint64_t> subjects;
    std::vector<std::string> marked;
    for (const ProbeSite& site : sites_) {
        marked.push_back(JoinPath(storage, site.marked));
        const auto tag = volume->tagger.OfPath(marked.back());
        if (!tag.ok()) return Error(tag.error()) << "cannot cover " << site.marked;
        subjects.push_back(sdcard_subject_of(&*tag));
        facts[{subjects.back(), options_.user, SDCARD_COVERS}] = 1;
    }

    if (prober_) {
        verdicts_.emplace(prober_.get(), std::move(subjects), [=](const sdcard_update& update) {
            policy->SetStockFact(update.fact, update.value);
            connection->programs().Update({update});
        });
        policy->AskStockWith([this](const sdcard_fact& fact) { verdicts_->Ask(fact); });
    }
    covers_.emplace(
            volume->lower,
            Covers::Spec{
                    .folders = folders_,
                    .mount_point = connection->spec().path,
                    .source = connection->source(),
                    .storage = storage,
                    .onto = options_.cover_root,
                    .prober = prober_.get(),
                    .on_marked = [this](uid_t owner) { verdicts_->SetOwner(owner); },
                    .on_bound = [=](const std::string& path) { return connection->Fix(path); }});
    volume->covered.Set(std::move(marked), [this] { covers_->DetachStale(); });
    TRY(covers_->Prepare());
    return facts;
}

Result<void> CoverService::Keep(bool first) {
    if (verdicts_) TRY(verdicts_->Keep());
    if (first) TRY(covers_->PlaceAll());
    return covers_->Keep();
}

void CoverService::Remove() {
    if (covers_) covers_->Remove();
}

void CoverService::Stop() {
    if (prober_) prober_->Stop();
}

}  // namespace android::sdcardfs
