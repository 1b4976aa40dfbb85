// SPDX-License-Identifier: GPL-2.0

#include "linux_errno.h"

#include <errno.h>
#include <stdint.h>

int linux_errno(int error) {
    static const uint8_t numbers[] = {
            [EPERM] = 1,      [ENOENT] = 2,   [EIO] = 5,         [ENOMEM] = 12,       [EACCES] = 13,
            [EEXIST] = 17,    [ENOTDIR] = 20, [EISDIR] = 21,     [EINVAL] = 22,       [EFBIG] = 27,
            [ENOSPC] = 28,    [EROFS] = 30,   [EMLINK] = 31,     [ENAMETOOLONG] = 36, [ENOSYS] = 38,
            [ENOTEMPTY] = 39, [EILSEQ] = 84,  [EOPNOTSUPP] = 95, [ESTALE] = 116,
    };
    const unsigned index = error;
    return index < sizeof(numbers) && numbers[index] ? numbers[index] : numbers[EIO];
}
