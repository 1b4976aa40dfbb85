// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include <android-base/result.h>

namespace android::bindfs {

// A list of changes like chmod's, as in "0600,u+X:gd=r".
class Permissions {
  public:
    base::Result<void> Append(const std::string& list);
    bool empty() const { return steps_.empty(); }

    // `mode` has the type. Changes only the nine permission bits.
    mode_t Apply(mode_t mode) const;

  private:
    struct Step {
        // Letters of "ugoadf", one of "+-=", and letters of "rwxXDugo" or else `bits`.
        std::string who;
        char action;
        std::string what;
        mode_t bits = 0;
    };

    std::vector<Step> steps_;
};

}  // namespace android::bindfs
