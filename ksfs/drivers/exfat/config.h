// SPDX-License-Identifier: GPL-2.0

// libexfat's configuration.

#pragma once

#define PACKAGE "exfat"
// The Hurd has <endian.h>, and is the system of which libexfat asks least.
#define __GNU__ 1

// Only for exfat_tzset(), which the glue replaces.
void tzset(void);
