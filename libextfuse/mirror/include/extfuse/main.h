// SPDX-License-Identifier: Apache-2.0

// The command line of a file system.

#pragma once

#include <functional>
#include <string>
#include <vector>

#include <android-base/result.h>
#include <extfuse/session.h>

namespace android::extfuse {

struct Option {
    // Without the dashes.
    std::string name;
    // What --help calls its value. Empty if it takes none.
    std::string value;
    std::string help;
    // An error is shown after the option's name, so it reads like "needs a number".
    std::function<base::Result<void>(const std::string& value)> set;
    // The short form, if any.
    char letter = 0;
};

struct Program {
    // Also names the BPF object: NAME.bpf, beside the executable or in ../etc/bpf from there.
    std::string name;
    std::string operands = "SOURCE MOUNTPOINT";
    std::string summary;
    // Besides --timeout, --plain, --bpf-object, --foreground, --stats and --help.
    std::vector<Option> options = {};
    // Options can also be given as mount(8) does: -o NAME=VALUE,NAME.
    bool takes_mount_options = false;
    // Runs after the options. By default it is TakeSourceAndMountPoint().
    std::function<base::Result<void>(const std::vector<std::string>& operands, Settings* settings)>
            configure = {};
};

base::Result<void> TakeSourceAndMountPoint(const std::vector<std::string>& operands,
                                           Settings* settings);

// Parses the arguments, and serves `file_system` or prints what was asked. Gives the exit status.
int Main(int argc, char** argv, MirrorFs& file_system, const Program& program);

}  // namespace android::extfuse
