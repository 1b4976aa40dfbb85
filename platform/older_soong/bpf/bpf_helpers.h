// SPDX-License-Identifier: (GPL-2.0 OR Apache-2.0)

// A bpf module cannot depend on libbpf_headers, which gives the header this name.

#pragma once

#include <src/bpf_helpers.h>
