# SPDX-License-Identifier: Apache-2.0
"""Translates a kSFS driver from WebAssembly to checked C for the kernel."""
