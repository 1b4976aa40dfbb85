// SPDX-License-Identifier: GPL-2.0

// libntfs-3g does not always undo a change for which the metadata finds no room. So files may not
// take the last clusters, and fail before anything has changed.

#pragma once

#include "library.h"

// -ENOSPC unless files may take this many more clusters, and the reserve is whole.
int check_space(s64 clusters);
