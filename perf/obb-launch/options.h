// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <stdint.h>
#include <sys/types.h>

#include <optional>
#include <span>
#include <string>

#include <android-base/result.h>

#include "generate.h"

namespace android::obb_launch {

enum class Command { kHelp, kGenerate, kUnpack, kRun };

struct Options {
    Command command = Command::kHelp;
    std::string obb;
    std::string loose;
    // Its seed also orders a run.
    ObbSpec spec;
    std::optional<uid_t> uid;
    std::optional<gid_t> gid;
    std::string rename_in;
    bool json = false;
};

// `args` excludes the program's name.
base::Result<Options> ParseOptions(std::span<const std::string> args);

std::string Usage();

}  // namespace android::obb_launch
