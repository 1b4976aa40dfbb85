// SPDX-License-Identifier: GPL-2.0

#pragma once

// Linux's number for one of wasi-libc's. That of EIO, if a file system has no business with it.
int linux_errno(int error);
