// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <functional>
#include <string>

#include "lower/lower_tree.h"

namespace android::sdcardfs {

// A case-folding file system changes the case of a name only by way of a third name, the detour.
// This keeps a file in the state directory meanwhile, from which the next start finishes what a
// power cut has interrupted. Any thread may call.
class DetourLog {
  public:
    struct Detour {
        // Relative to the lower root.
        std::string directory;
        std::string name;
        std::string target;
    };

    // `lower` is at the path `source`, and must outlive this.
    DetourLog(const LowerTree& lower, std::string state_dir, const std::string& source);

    // Runs `renames`, which are in `dir`, even if no record can be written.
    ErrnoOr<void> Record(const Detour& detour, borrowed_fd dir,
                         const std::function<ErrnoOr<void>()>& renames) const;
    void FinishAll() const;

  private:
    bool Finish(const Detour& detour) const;

    const LowerTree& lower_;
    const std::string state_dir_;
    // Of the names of this source's records.
    const std::string prefix_;
};

}  // namespace android::sdcardfs
