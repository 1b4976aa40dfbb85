// SPDX-License-Identifier: Apache-2.0

// Only headers of Debian's packages: tools/precompiled.py compiles this once for all checkouts.

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <iostream>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <set>
#include <shared_mutex>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>

#include <android-base/file.h>
#include <android-base/logging.h>
#include <android-base/result.h>
#include <android-base/strings.h>
#include <android-base/unique_fd.h>

#ifdef PRECOMPILE_FOR_TESTS
#include <gtest/gtest.h>
#endif
