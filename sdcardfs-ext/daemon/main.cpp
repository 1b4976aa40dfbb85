// SPDX-License-Identifier: Apache-2.0

#include <fcntl.h>
#include <unistd.h>

#include <iostream>

#include <android-base/logging.h>

#include "daemon/daemon.h"
#include "daemon/launcher.h"
#include "daemon/logging.h"
#include "util/heap.h"
#include "util/version.h"

namespace android::sdcardfs {
namespace {

// If descriptor 2 were closed, /dev/fuse could get that number, and be logged to or replaced.
void OpenStandardStreams() {
    int fd = 0;
    while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO) {
    }
    close(fd);
}

Result<int> Serve(const Options& options) {
    std::optional<Launcher> launcher;
    if (!options.foreground) launcher = TRY(Launcher::Fork());

    // Never destroyed, because its threads end only with the process.
    static auto* const daemon = new Daemon(options);
    return daemon->Run(launcher ? &*launcher : nullptr);
}

int Main(int argc, char** argv) {
    ConfigureHeap();
    OpenStandardStreams();
    InitLogging(argv);

    const auto options = ParseOptions({argv, argv + argc});
    if (!options.ok()) {
        LOG(ERROR) << options.error() << " (see --help)";
        return 1;
    }
    if (options->help) {
        std::cout << kUsage << std::flush;
        return 0;
    }
    if (options->version) {
        std::cout << "sdcardfs-ext " << kVersion << "\n" << std::flush;
        return 0;
    }
    const auto served = Serve(*options);
    if (!served.ok()) LOG(ERROR) << served.error();
    return served.value_or(1);
}

}  // namespace
}  // namespace android::sdcardfs

int main(int argc, char** argv) {
    // Without the destructors of statics, which the threads may still be using.
    _exit(android::sdcardfs::Main(argc, argv));
}
