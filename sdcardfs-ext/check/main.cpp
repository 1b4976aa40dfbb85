// SPDX-License-Identifier: Apache-2.0

// Checks a product's grants and covers, at build time. It must compile with the old C library of
// AOSP's host tools, so it takes only the parsers from the daemon.

#include <iostream>

#include "daemon/cover_list.h"
#include "policy/grants.h"
#include "policy/text_file.h"

namespace android::sdcardfs {
namespace {

constexpr char kUsage[] = R"(usage: sdcardfs-ext-check GRANTS COVERS...
Prints the mistakes in a product's files, and exits with 1 if there are any. Give every list of
covers that goes with these grants. /dev/null stands for an empty file.
)";

std::vector<std::string> FindMistakes(const std::string& grants_file,
                                      const std::vector<std::string>& covers_files) {
    std::vector<std::string> mistakes;
    const auto load = [&]<typename T>(const std::string& path,
                                      Result<T> (*parse)(std::string_view)) {
        const auto text = ReadTextFile(path);
        if (!text.ok()) mistakes.push_back(text.error().message());
        const Result<T> parsed = parse(text.value_or(""));
        if (!parsed.ok()) mistakes.push_back(path + ": " + parsed.error().message());
        return parsed.value_or(T());
    };
    const std::vector<ProductGrant> grants = load(grants_file, ParseProductGrants);
    std::vector<std::string> covers;
    for (const std::string& file : covers_files) {
        for (const std::string& folder : load(file, ParseCovers)) covers.push_back(folder);
    }
    if (!mistakes.empty()) return mistakes;
    mistakes = FindUncoveredGrants(grants, covers);
    for (std::string& mistake : mistakes) mistake.insert(0, grants_file + ": ");
    return mistakes;
}

int Main(int argc, char** argv) {
    const bool help = argc == 2 && std::string_view(argv[1]) == "--help";
    if (argc < 3) {
        (help ? std::cout : std::cerr) << kUsage;
        return help ? 0 : 1;
    }
    const std::vector<std::string> mistakes = FindMistakes(argv[1], {argv + 2, argv + argc});
    for (const std::string& mistake : mistakes) std::cerr << mistake << "\n";
    return mistakes.empty() ? 0 : 1;
}

}  // namespace
}  // namespace android::sdcardfs

int main(int argc, char** argv) {
    return android::sdcardfs::Main(argc, argv);
}
