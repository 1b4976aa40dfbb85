// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <optional>

#include <extfuse/binding.h>

#include "node_table.h"

namespace android::extfuse {

// The caches of <extfuse/cache.h>. Whoever changes a node calls these before replying, so the
// programs never give an answer that is older than a finished change.
class AttrCache {
  public:
    // Until this is called, before serving, the other functions do nothing.
    void Enable(const Binding& binding) { binding_ = binding; }
    bool enabled() const { return binding_.has_value(); }

    void UpdateAttributes(Node& node) const;
    // Extended attributes too. A node with more than a record holds is left to the server.
    void UpdateAll(Node& node) const;

  private:
    std::optional<Binding> binding_;
};

}  // namespace android::extfuse
