// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/covers.h"
#include "daemon/options.h"
#include "daemon/stock_verdicts.h"
#include "server/connection.h"

namespace android::sdcardfs {

// Joins the covers, the prober and MediaProvider's verdicts to one mount. The calls come in this
// order.
class CoverService {
  public:
    // As root, before there are threads. Reads the list, and starts the prober if the cover root is
    // a FUSE mount. `options` must outlive the result.
    static Result<std::unique_ptr<CoverService>> Create(const Options& options);

    const std::vector<std::string>& folders() const { return folders_; }
    bool asks_stock() const { return prober_ != nullptr; }
    // The names of the top-level folders that have a cover on or in them.
    std::vector<std::string> TopFolders() const;

    // Gives the facts that say where MediaProvider decides. The arguments must outlive this.
    Result<Facts> Join(Volume* volume, Policy* policy, Connection* connection);

    // For each serving process, the first of which also places the covers.
    Result<void> Keep(bool first);
    // Gives POLLHUP once nothing can be asked any more, or is -1.
    int lifeline() const { return prober_ ? prober_->lifeline().get() : -1; }

    void Remove();
    // For the supervisor, when it ends.
    void Stop();

    std::vector<CoverState> States() const { return covers_->States(); }
    uint64_t restored() const { return covers_->restored(); }

  private:
    explicit CoverService(const Options& options) : options_(options) {}

    const Options& options_;
    std::vector<std::string> folders_;
    std::vector<ProbeSite> sites_;
    std::unique_ptr<Prober> prober_;
    std::optional<StockVerdicts> verdicts_;
    std::optional<Covers> covers_;
};

}  // namespace android::sdcardfs
